"""The executor role: the only writer of a run's events, and the only caller of its outside tools."""
