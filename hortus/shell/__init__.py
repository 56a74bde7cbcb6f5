"""`hortus shell`: slash commands, and an assistant that is an ordinary agent in an ordinary run."""
