"""Sweeps over seeds, of which the quick tier plays only the start."""

import pytest


def sweep(seeds, *, quick=3):
    """Parameters for a test. All but the first `quick` are slow."""
    return [*seeds[:quick], *(pytest.param(seed, marks=pytest.mark.slow) for seed in seeds[quick:])]
