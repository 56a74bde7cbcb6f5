"""Turns a `Problem` into a `Formulation`, by resolving its names and checking that its lengths agree."""

from collections.abc import Callable, Iterable
from itertools import repeat

from contracts.evaluators import Evaluator
from hortus.optimize.outputs import Output
from hortus.optimize.solve.formulation import METHODS, Constraint, Formulation
from hortus.optimize.solve.problem import Problem, comparisons, mistake


def formulate(problem: Problem, find: Callable[[str], Evaluator]) -> tuple[Formulation, list[Evaluator]]:
    """Returns the formulation and the evaluators that it uses. `find` raises for an unknown name."""
    used: dict[str, Evaluator] = {}

    def outputs(text: str, *, just_one: bool = False) -> list[Output]:
        named = Output.named(text)
        evaluator = find(named.evaluator)
        used[evaluator.evaluator_id] = evaluator
        return _outputs(evaluator, named.part, just_one=just_one)

    (objective,) = outputs(problem.objective, just_one=True)
    constraints = [
        Constraint(output, relation, value)
        for text in problem.constraints
        for name, relation, value in comparisons(text)
        for output in outputs(name)
    ]
    length = _length(problem, used.values())
    for evaluator in used.values():
        evaluator.require_length(length)
    bounds = tuple(problem.bounds or [(None, None)] * length)
    formulation = Formulation(
        objective=objective,
        sense=problem.sense,
        constraints=tuple(dict.fromkeys(constraints)),
        bounds=bounds,
        start=tuple(_start(x, *bound) for x, bound in zip(problem.x0 or repeat(None), bounds, strict=False)),
        method=problem.method,
        tol=problem.tol,
        seed=problem.seed,
    )
    _check_method(formulation)
    return formulation, list(used.values())


def _outputs(evaluator: Evaluator, part: str | int | None, *, just_one: bool) -> list[Output]:
    """Returns the outputs that a name stands for. A constraint on a whole function applies to each output."""
    name, shape = evaluator.evaluator_id, evaluator.output
    output = Output(name, part)
    if shape is None or (output.element and output.element[0] in shape.keys):
        return [output]  # The shape is not known yet, so the first evaluation checks it.
    parts = shape.keys if shape.format == "dict" else range(shape.size)
    if part is None and shape.format != "scalar" and (len(parts) == 1 or not just_one):
        return [Output(name, each) for each in parts]
    sample = {"scalar": 0, "list": [0] * shape.size, "dict": dict.fromkeys(shape.keys, 0)}[shape.format]
    if fault := output.fault(sample):
        raise mistake(fault)
    return [output]


def _length(problem: Problem, evaluators: Iterable[Evaluator]) -> int:
    if problem.x0 and problem.bounds and len(problem.x0) != len(problem.bounds):
        raise mistake(
            f"x0 has length {len(problem.x0)}, and bounds has length {len(problem.bounds)}. "
            "Give one number and one pair for each variable."
        )
    if length := len(problem.x0 or problem.bounds or ()) or max(each.dimension or 0 for each in evaluators):
        return length
    raise mistake("The functions take any number of variables. Say how many there are, with x0 or bounds.")


def _start(given: float | None, low: float | None, high: float | None) -> float:
    if given is None:
        given = 0.0 if low is None or high is None else low / 2 + high / 2
    given = given if low is None else max(given, low)
    return given if high is None else min(given, high)


def _check_method(problem: Formulation) -> None:
    """Refuses a method that lacks bounds or constraints. SciPy would ignore them and report success."""
    needs = {
        "constraints": bool(problem.constraints),
        "bounds": any(bound != (None, None) for bound in problem.bounds),
    }
    for what, is_needed in needs.items():
        if is_needed and not getattr(METHODS[problem.method], what):
            able = ", ".join(name for name, abilities in METHODS.items() if getattr(abilities, what))
            raise mistake(f"{problem.method} cannot keep {what}. Choose from: {able}.")
    if problem.method == "differential_evolution" and not problem.is_boxed:
        raise mistake(
            "differential_evolution needs two finite bounds for each variable. Give them, or use auto."
        )
