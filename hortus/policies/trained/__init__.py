"""Policies that `hortus train` made. They play with NumPy alone."""
