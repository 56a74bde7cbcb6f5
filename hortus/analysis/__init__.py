"""Explaining a run from what it stored: traces, differences and tables."""
