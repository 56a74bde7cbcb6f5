"""The tolerances of the method `surrogate`, which follow the size of each constraint's values."""

from collections.abc import Iterable, Sequence
from statistics import median

from msgspec.structs import replace

from hortus.optimize.solve.formulation import FEASIBLE, Constraint, Formulation, Point

_DEVIATIONS = 3
_LARGE = 1e3


def with_tolerances(problem: Formulation, points: Iterable[Point], noise: float | None) -> Formulation:
    """Fits each constraint's tolerance to its values at these points, and to the noise."""
    working, constraints = [each for each in points if not each.failure], []
    for place, each in enumerate(problem.constraints, 1):
        sizes = [abs(point.values[place]) for point in working]
        unit = _unit(each, sizes)
        # A front is made of the values as they were measured, so its points must keep each inequality as measured.
        if noise and (each.relation == "==" or not problem.further):
            size = abs(each.value) or min(unit, max(sizes, default=0))
            unit = max(unit, _DEVIATIONS * noise * size / FEASIBLE)
        constraints.append(replace(each, unit=unit))
    return replace(problem, constraints=tuple(constraints))


def _unit(constraint: Constraint, sizes: Sequence[float]) -> float:
    if constraint.value or not any(sizes):
        return min(abs(constraint.value), 1.0) or 1.0
    if constraint.relation == "==" and median(sizes) > _LARGE:  # No point can lie safely inside an equality.
        return median(sizes) / _LARGE
    # Values within a hundred times of 1 may be those of `response / limit - 1`, whose size is 1.
    return max(sizes) if max(sizes) < 0.01 else 1.0
