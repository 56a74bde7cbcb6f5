"""The search strategies, built on SciPy. The points that they visit depend only on the formulation and the results."""

import warnings

import numpy as np
from threadpoolctl import threadpool_limits

from hortus.optimize.solve.formulation import Outcome
from hortus.optimize.solve.strategies.auto import auto
from hortus.optimize.solve.strategies.diagnosis import verdict
from hortus.optimize.solve.strategies.evolution import evolve
from hortus.optimize.solve.strategies.landscape import Landscape, MissingOutput
from hortus.optimize.solve.strategies.local_search import named_method

__all__ = ["Landscape", "MissingOutput", "search"]


def search(landscape: Landscape) -> Outcome:
    landscape.check_outputs()
    strategy = {"auto": auto, "differential_evolution": evolve}.get(landscape.problem.method, named_method)
    # SLSQP's points depend on the number of BLAS threads, and a resumed search must visit the same points.
    with threadpool_limits(1), np.errstate(all="ignore"), warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="scipy|hortus.optimize.solve.strategies")
        return verdict(landscape, strategy(landscape))
