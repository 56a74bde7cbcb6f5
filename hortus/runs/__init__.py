"""What can be done to a run of any kind: start, resume, fork, export and remove it."""
