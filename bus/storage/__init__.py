"""Reading what a run has stored. Each module covers one of the run's keys."""
