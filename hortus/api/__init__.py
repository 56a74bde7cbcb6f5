"""The Python interface: `hortus.run`, `hortus.open`, and the `Run` that they return."""
