"""Runs evaluators in child processes, so that a crash or a hang fails one call and not the worker."""
