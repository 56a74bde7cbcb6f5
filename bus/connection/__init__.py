"""Finding or starting a server, and talking to it."""
