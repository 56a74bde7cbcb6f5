"""What a worker reports about each commit: log lines, and OpenTelemetry traces."""
