"""Optimisation: the Foundry of registered evaluators, and solves that survive a crash."""
