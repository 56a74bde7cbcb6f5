"""Searching with SciPy. The points asked for follow from the formulation and the results alone."""

import warnings

import numpy as np
from threadpoolctl import threadpool_limits

from hortus.optimize.solving.formulation import Outcome
from hortus.optimize.solving.strategies.auto import auto
from hortus.optimize.solving.strategies.descending import as_it_comes
from hortus.optimize.solving.strategies.evolving import evolve
from hortus.optimize.solving.strategies.landscape import Landscape, Misread
from hortus.optimize.solving.strategies.verdicts import verdict

__all__ = ["Landscape", "Misread", "search"]


def search(landscape: Landscape) -> Outcome:
    landscape.check_outputs()
    strategy = {"auto": auto, "differential_evolution": evolve}.get(landscape.problem.method, as_it_comes)
    # SLSQP's points change with the number of BLAS threads, and a resume must meet the same ones.
    with threadpool_limits(1), np.errstate(all="ignore"), warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="scipy|hortus.optimize.solving.strategies")
        return verdict(landscape, strategy(landscape))
