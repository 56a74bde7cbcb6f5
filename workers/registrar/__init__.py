"""The registrar role: it inspects users' files, and is the only writer of the Foundry's log."""
