"""The processes that move a run along, and what they share."""
