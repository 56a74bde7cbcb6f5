class BenchmarkError(Exception):
    """Something could not be installed or measured. The message says what, and where to look."""
