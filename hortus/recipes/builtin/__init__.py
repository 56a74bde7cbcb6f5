"""The recipes that come with Hortus, one to a module."""
