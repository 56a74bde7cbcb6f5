"""A run's queues: taking work from them, hearing of it, and which workers are there to do it."""
