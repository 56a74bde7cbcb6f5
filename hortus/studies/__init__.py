"""Sets of episodes on the bus. `sim` is one, and a training ends with one."""
