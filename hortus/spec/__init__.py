"""From the RunSpec that a user writes to the StoredSpec that workers read."""
