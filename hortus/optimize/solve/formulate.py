"""Turns a `Problem` into a `Formulation`, by resolving its names and checking that its keys agree."""

from collections.abc import Callable, Iterable, Sequence
from difflib import get_close_matches
from itertools import repeat
from shlex import quote

from contracts.errors import alternatives
from contracts.evaluators import Evaluator
from hortus.optimize.outputs import Output
from hortus.optimize.solve.formulation import METHODS, SURROGATE, Constraint, Formulation, Objective, Sense
from hortus.optimize.solve.problem import Problem, Range, comparisons, mistake, sense_and_name
from hortus.optimize.solve.variables import Variable

MAX_SURROGATE_VARIABLES = 50

Bound = tuple[float | None, float | None]


def formulate(
    problem: Problem, find: Callable[[str], Evaluator], *, method: str | None = None
) -> tuple[Formulation, list[Evaluator]]:
    """Returns the formulation and the evaluators that it uses. `find` raises for an unknown name.

    method: takes the place of the problem's own, and is not checked against the problem.
    """
    used: dict[str, Evaluator] = {}
    names: dict[str, str] = {}

    def output(text: str, *, is_objective: bool = False) -> Output:
        named = Output.named(text)
        evaluator = find(named.evaluator)
        used[evaluator.evaluator_id] = evaluator
        names.setdefault(evaluator.evaluator_id, named.evaluator)
        return _output(evaluator, named.part, is_objective=is_objective)

    first, *further = (
        Objective(output(name, is_objective=True), sense) for sense, name in _objectives(problem)
    )
    if len({each.output for each in (first, *further)}) <= len(further):
        raise mistake("objectives names the same output twice. Give each once.")
    constraints = [
        Constraint(output(name), relation, value)
        for text in problem.constraints
        for name, relation, value in comparisons(text)
    ]
    variables, bounds, starts = _named(problem) if problem.variables else _unnamed(problem, used.values())
    parameters = {key: taken for key, each in used.items() if (taken := _parameters(each, variables))}
    for evaluator in (each for key, each in used.items() if key not in parameters):
        evaluator.require_length(len(bounds))
    formulation = Formulation(
        objective=first.output,
        sense=first.sense,
        further=tuple(further),
        constraints=tuple(dict.fromkeys(constraints)),
        variables=tuple(variables),
        parameters=parameters,
        names=names,
        bounds=tuple(bounds),
        start=tuple(map(_start, starts, bounds, variables or repeat(Variable("x")))),
        has_start=any(each is not None for each in starts),
        has_budget=problem.budget is not None,
        method=method or _method(problem, variables),
        tol=problem.tol,
        seed=problem.seed,
        noise=problem.noise or None,
        batch=problem.batch,
    )
    if method is None:
        _check_method(formulation)
    return formulation, list(used.values())


def _objectives(problem: Problem) -> list[tuple[Sense, str]]:
    if problem.objective and problem.objectives:
        raise mistake("The problem has both objective and objectives. Give only one of them.")
    found = list(map(sense_and_name, problem.all_objectives))
    if problem.sense and (len(found) > 1 or found[0][0] not in (None, problem.sense)):
        raise mistake('Leave out sense, and write it before each objective instead, as in "max life".')
    return [(sense or problem.sense or "min", name) for sense, name in found]


def _output(evaluator: Evaluator, part: str | int | None, *, is_objective: bool) -> Output:
    """Refuses a name that the probe has shown to be wrong. The first real call checks the rest."""
    output, shape = Output(evaluator.evaluator_id, part), evaluator.output
    if shape is None or (part is None and not is_objective):
        return output
    if part is None and shape.format == "dict" and len(shape.keys) == 1:
        return Output(evaluator.evaluator_id, shape.keys[0])
    # The length of a list may depend on that of the point, which the probe had to guess.
    is_guessed = evaluator.dimension is None or evaluator.dimension_is_minimum
    is_of_list = not isinstance(part, str) and shape.format != "dict"
    if (is_of_list and is_guessed) or (output.element and output.element[0] in shape.keys):
        return output
    sample = {"scalar": 0, "list": [0] * shape.size, "dict": dict.fromkeys(shape.keys, 0)}[shape.format]
    if fault := output.fault(sample):
        raise mistake(fault)
    return output


def _named(problem: Problem) -> tuple[list[Variable], list[Bound], list[float | None]]:
    if problem.bounds or problem.x0:
        raise mistake(
            "variables takes the place of bounds and x0. Give each variable its min, max and start."
        )
    ranges: dict[str, Range] = problem.variables or {}
    variables, bounds, starts = [], list[Bound](), []
    for name, given in ranges.items():
        variable = Variable(name, given.integer, given.log, tuple(given.choices or ()))
        variables.append(variable)
        bounds.append((variable.levels[0], variable.levels[-1]) if variable.choices else given.bound)
        starts.append(None if given.start is None else variable.number(given.start))
    return variables, bounds, starts


def _unnamed(
    problem: Problem, evaluators: Iterable[Evaluator]
) -> tuple[list[Variable], list[Bound], list[float | None]]:
    if problem.x0 and problem.bounds and len(problem.x0) != len(problem.bounds):
        raise mistake(
            f"x0 has length {len(problem.x0)}, and bounds has length {len(problem.bounds)}. "
            "Give one number and one pair for each variable."
        )
    length = len(problem.x0 or problem.bounds or ()) or max(each.dimension or 0 for each in evaluators)
    if not length:
        raise mistake(
            "The functions take any number of variables. Say how many there are, with x0 or bounds."
        )
    return [], problem.bounds or [(None, None)] * length, list(problem.x0 or repeat(None, length))


def _start(given: float | None, bound: Bound, variable: Variable) -> float:
    low, high = bound
    if given is None:
        given = 0.0 if low is None or high is None else variable.at_fraction(0.5, low, high)
    given = given if low is None else max(given, low)
    return given if high is None else min(given, high)


def _parameters(evaluator: Evaluator, variables: Sequence[Variable]) -> tuple[str, ...]:
    """Returns the variables that the function gets by name, or none if it gets the whole point in order."""
    if not variables:
        return ()
    function, names = evaluator.function, [each.name for each in variables]
    if not evaluator.parameters:
        raise mistake(
            f"{function} was registered without the names of its parameters, which variables needs. "
            f"Register it again: hortus register {quote(evaluator.path)}"
        )
    required, optional = evaluator.parameters.required, evaluator.parameters.optional
    taken = tuple(name for name in (*required, *optional) if name in names)
    is_scalar = evaluator.arguments == "scalars"
    is_indexed = not is_scalar and (evaluator.dimension or 1) > 1
    if taken and not is_indexed:
        if unknown := [name for name in required if name not in names]:
            raise mistake(
                f"{function} takes {unknown[0]}, which is no variable. {alternatives(unknown[0], names)}"
            )
        if required == ("x",) == taken and not is_scalar:
            if len(names) == 1:
                return ()  # An array of one number serves for both meanings.
            raise mistake(
                f"{function}(x) may mean the variable x or the whole point. For the variable, write `x: float`. "
                "For the point, give the parameter another name."
            )
        return taken
    spellings = {_plain(name): name for name in names}
    for name in required if is_scalar else ():
        if near := get_close_matches(_plain(name), spellings, n=1, cutoff=0.8):
            raise mistake(
                f"{function} takes {name}, which is no variable. Did you mean {spellings[near[0]]}? "
                "Spell the parameters and the variables alike."
            )
    if texts := [each.name for each in variables if each.is_categorical]:
        raise mistake(
            f"{function} takes the point as numbers, and the choices of {texts[0]} are not numbers. "
            f"Name its parameters after the variables that it needs, as in `def {function}({', '.join(names[:5])}):`."
        )
    return ()


def _plain(name: str) -> str:
    return name.casefold().replace("_", "")


def _method(problem: Problem, variables: Sequence[Variable]) -> str:
    """Returns the method that the user named, or else the one that the problem calls for."""
    needs = {
        "integers or choices": any(each.is_discrete for each in variables),
        "several objectives": len(problem.all_objectives) > 1,
        "noise": bool(problem.noise),
        "batch": problem.batch > 1,
    }
    need = next((what for what, is_needed in needs.items() if is_needed), None)
    if need and problem.method not in (None, SURROGATE):
        raise mistake(f"{problem.method} cannot handle {need}. Leave out the method, or choose {SURROGATE}.")
    return problem.method or (SURROGATE if need or problem.budget else "auto")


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
    if problem.method == SURROGATE and len(problem.start) > MAX_SURROGATE_VARIABLES:
        raise mistake(
            f"{SURROGATE} takes up to {MAX_SURROGATE_VARIABLES} variables, not {len(problem.start):,}. "
            'Name another method, as in method = "auto". It keeps the budget too.'
        )
