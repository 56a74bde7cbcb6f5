"""Searching with SciPy. The points asked for follow from the formulation and the results alone."""

import warnings

import numpy as np
from threadpoolctl import threadpool_limits

from hortus.optimize.solve.formulation import Outcome
from hortus.optimize.solve.strategies.auto import auto
from hortus.optimize.solve.strategies.diagnosis import verdict
from hortus.optimize.solve.strategies.evolution import evolve
from hortus.optimize.solve.strategies.landscape import Landscape, Misread
from hortus.optimize.solve.strategies.local_search import as_it_comes

__all__ = ["Landscape", "Misread", "search"]


def search(landscape: Landscape) -> Outcome:
    landscape.check_outputs()
    strategy = {"auto": auto, "differential_evolution": evolve}.get(landscape.problem.method, as_it_comes)
    # SLSQP's points change with the number of BLAS threads, and a resume must meet the same ones.
    with threadpool_limits(1), np.errstate(all="ignore"), warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="scipy|hortus.optimize.solving.strategies")
        return verdict(landscape, strategy(landscape))
