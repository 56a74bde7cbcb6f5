"""Terminal output: progress, reports, tables and JSON."""
