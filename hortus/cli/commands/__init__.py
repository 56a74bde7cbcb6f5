"""The subcommands. Each module lists its own in `COMMANDS`, and imports nothing heavy until one runs."""
