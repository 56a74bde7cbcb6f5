"""The search strategies, built on SciPy. The points that they visit depend only on the formulation and the results."""

import traceback
import warnings
from contextlib import suppress

import numpy as np
from msgspec.structs import replace
from threadpoolctl import threadpool_limits

from contracts.errors import HortusError
from hortus.optimize.solve.formulation import METHODS, SAMPLE, SURROGATE, Outcome
from hortus.optimize.solve.strategies.auto import auto, checked_method
from hortus.optimize.solve.strategies.diagnosis import budget_spent, verdict
from hortus.optimize.solve.strategies.evolution import evolve
from hortus.optimize.solve.strategies.gradients import FINE
from hortus.optimize.solve.strategies.landscape import (
    BudgetSpent,
    ConstraintsChanged,
    FlattenedRecords,
    Landscape,
    MissingOutput,
)
from hortus.optimize.solve.strategies.probes import idle_variables, noise_at
from hortus.optimize.solve.strategies.sampling import sample
from hortus.optimize.solve.strategies.surrogate import surrogate

__all__ = ["FlattenedRecords", "Landscape", "MissingOutput", "search"]

_NUMERICAL_ERRORS = (
    ArithmeticError,
    AssertionError,
    LookupError,
    MemoryError,
    RuntimeError,
    TypeError,
    ValueError,
)


def search(landscape: Landscape) -> Outcome:
    # SLSQP's points depend on the number of BLAS threads, and a resumed search must visit the same points.
    with threadpool_limits(1), np.errstate(all="ignore"), warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="scipy|hortus.optimize.solve.strategies")
        outcome = _outcome(landscape)
        problem = landscape.problem
        idle = idle_variables(landscape, None if problem.method in (SAMPLE, SURROGATE) else landscape.best)
    return replace(
        outcome,
        idle=tuple(problem.all_variables[place].name for place in idle),
        units={str(each): each.unit for each in problem.constraints if each.unit != 1},
    )


def _outcome(landscape: Landscape) -> Outcome:
    method = landscape.problem.method
    strategy = {SAMPLE: sample, SURROGATE: surrogate}.get(method, _with_scipy)
    try:
        while True:
            with suppress(
                ConstraintsChanged
            ):  # The search begins again, and what it has evaluated stays known.
                return strategy(landscape)
    except BudgetSpent:
        return budget_spent(landscape, landscape.best)
    except _NUMERICAL_ERRORS as error:
        modules = (frame.f_globals.get("__name__", "") for frame, _ in traceback.walk_tb(error.__traceback__))
        if isinstance(error, HortusError) or not any(name.startswith("scipy.") for name in modules):
            raise
        cause = f"{type(error).__name__}: {str(error).rstrip('.'):.300}"
        remedy = "Try another method, tighter bounds, or outputs of a more moderate size."
        return Outcome.at(landscape.best, f"SciPy failed in the method {method}, with {cause}. {remedy}")


def _with_scipy(landscape: Landscape) -> Outcome:
    problem = landscape.problem
    start = landscape.point(problem.start)
    if problem.has_budget:
        # The check's points are paid for now. They are judged at the end, when the outputs' sizes are known.
        noise_at(landscape, start)
    try:
        end = {"auto": auto, "differential_evolution": evolve}.get(problem.method, checked_method)(landscape)
    except BudgetSpent:
        return replace(budget_spent(landscape, landscape.best), noise=noise_at(landscape, start))
    outcome = verdict(landscape, end)
    # A search that converges on fine differences has shown that there is no noise.
    is_smooth = METHODS[problem.method].gradients and end.step == FINE and not end.is_noisy
    if landscape.best and not (outcome.success and is_smooth):
        return replace(outcome, noise=noise_at(landscape, landscape.best))
    return outcome
