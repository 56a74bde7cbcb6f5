"""Studies: sets of episodes that are played and compared. `hortus sim` runs one, and a training ends with one."""
