"""Making the bundle of code and values that a run stores. Start at `bundler.py`."""
