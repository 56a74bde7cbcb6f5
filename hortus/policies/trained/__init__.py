"""Policies made by `hortus train`, and their checkpoints. Running one needs only NumPy."""
