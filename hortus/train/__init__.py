"""Trains policies directly on the engine. Training needs torch, but playing a checkpoint needs only NumPy."""
