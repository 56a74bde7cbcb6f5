"""Each module here lists its commands in `COMMANDS`, and imports nothing heavy until one runs."""
