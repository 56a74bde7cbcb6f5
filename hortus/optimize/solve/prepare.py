"""Builds the spec of a solve. Mistakes in the problem are refused here, before a run exists."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from bus.connection.location import Location
from bus.connection.store import Store
from bus.foundry import source as stored_source
from bus.storage import catalogue, headers
from bus.storage.specs import read_spec
from contracts.encoding import MAX_PAYLOAD_BYTES, encode
from contracts.errors import InvalidInput
from contracts.evaluators import Evaluator
from contracts.stored_spec import StoredSpec
from hortus.optimize import foundry
from hortus.optimize.foundry.lookup import no_such_evaluator
from hortus.optimize.solve import earlier_files, earlier_solves, spreadsheets
from hortus.optimize.solve.driver import Solve, checked_count
from hortus.optimize.solve.formulate import formulate
from hortus.optimize.solve.formulation import FEASIBLE, SAMPLE, SURROGATE, Formulation, X
from hortus.optimize.solve.problem import Problem, mistake
from hortus.optimize.solve.stored import Datum
from hortus.runs.consent import load_driver
from hortus.runs.handle import made_up_name
from hortus.spec.pin import pin_driven

DEFAULT_BUDGET = 300


class PreparedSolve(NamedTuple):
    """`notices` are warnings for the user."""

    name: str
    solve: Solve
    spec: StoredSpec
    notices: list[str]


def prepare_solve(
    problem: Problem,
    location: Location,
    *,
    name: str | None,
    jobs: int | str,
    earlier: Sequence[str] = (),
    given: Sequence[Evaluator] = (),
    design: Callable[[Formulation], Sequence[X]] | None = None,
) -> PreparedSolve:
    """`given` are the evaluators of the functions that the caller passed. Others are looked up.

    earlier: the solves and the CSV files whose evaluations are reused.
    design: gives the points of a sample, which takes the place of a search.
    """
    if name is not None:
        catalogue.require_valid_name(name)
    if location.is_unused:
        raise no_such_evaluator(problem.all_objectives[0])
    with closing(location.open()) as store:
        by_id = {each.evaluator_id: each for each in given}
        formulation, evaluators = formulate(
            problem, lambda name: by_id.get(name) or foundry.find(store, name), method=design and SAMPLE
        )
        budget = problem.budget
        if design:
            formulation, budget = replace(formulation, design=tuple(dict.fromkeys(design(formulation)))), None
        found = (each for each in evaluators if each not in given)
        notices = {each.path: notice for each in found if (notice := foundry.changed_notice(each))}
        fingerprints = {each.evaluator_id: _fingerprint(store, each) for each in evaluators}
        for each in formulation.constraints:
            if 0 < abs(each.value) < 100 * FEASIBLE and formulation.method != SURROGATE:
                notices[str(each)] = (
                    f"{each} counts as kept when it is missed by up to {FEASIBLE:g}. If that is too coarse, "
                    "let the function return a smaller unit."
                )
        if formulation.method == SURROGATE and budget is None:
            budget = DEFAULT_BUDGET
            notices["budget"] = f"The problem has no budget, so the search evaluates at most {budget} points."
        solve = Solve(
            problem=formulation,
            fingerprints=fingerprints,
            scipy_version=version("scipy"),
            jobs=checked_count("jobs", jobs),
            max_evals=problem.max_evals,
            budget=budget,
            keeps_files=bool(problem.keep_files),
        )
        solve, remarks = _with_earlier(solve, store, earlier, evaluators)
        if (size := len(encode(solve))) > MAX_PAYLOAD_BYTES:
            raise mistake(
                f"The problem with its points and the rows of its files takes {size:,} bytes, and the limit is "
                f"{MAX_PAYLOAD_BYTES:,}. Use fewer points or rows."
            )
        tool = foundry.tool_for(
            store, evaluators, problem.timeout, allows_gaps=True, keep_files=problem.keep_files
        )
        spec = pin_driven(Solve.kind, solve, [tool])
    name = name or made_up_name(formulation.objective.evaluator)
    remarks = [*_by_position(formulation, evaluators), *_unused(formulation), *remarks]
    return PreparedSolve(name, solve, spec, [*notices.values(), *remarks])


def _by_position(problem: Formulation, evaluators: Sequence[Evaluator]) -> Iterator[str]:
    for each in evaluators if len(problem.variables) > 1 else ():
        if each.arguments == "scalars" and each.parameters and each.evaluator_id not in problem.parameters:
            parameters = (*each.parameters.required, *each.parameters.optional)
            pairs = [f"{name}={it.name}" for name, it in zip(parameters, problem.variables, strict=False)]
            if pairs:
                call = f"{each.function}({', '.join(pairs[:20])})"
                yield f"No parameter of {each.function} is a variable's name, so it gets them in order: {call}."


def _unused(problem: Formulation) -> list[str]:
    if len(problem.parameters) < len(problem.evaluators):  # Some function gets the whole point.
        return []
    taken = {name for names in problem.parameters.values() for name in names}
    unused = (each.name for each in problem.variables if each.name not in taken)
    return [f"No function has a parameter {name}, so that variable has no effect." for name in unused]


def _with_earlier(
    solve: Solve, store: Store, sources: Sequence[str], evaluators: Sequence[Evaluator]
) -> tuple[Solve, list[str]]:
    """Returns the solve with the runs and the files that it draws on, and remarks on what it cannot use of them."""
    uids, data, remarks = [], list[Datum](), list[str]()
    for source in dict.fromkeys(sources):
        if uid := catalogue.find(store, source):
            uids.append(uid)
            other = solve_of(store, uid)
            found = earlier_solves.reusable(solve, other, store, uid, name=source)
            if earlier_solves.can_retrace(solve, other):
                solve = replace(solve, problem=replace(solve.problem, has_start=True))
        elif Path(source).suffix.lower() in spreadsheets.SUFFIXES or os.access(source, os.F_OK):
            found = earlier_files.reusable(solve.problem, Path(source), evaluators)
            data += found.data
        else:
            raise catalogue.no_such_run(source, catalogue.names(store))
        remarks += found.remarks
    return replace(solve, earlier=tuple(uids) or None, data=tuple(data)), remarks


def _fingerprint(store: Store, evaluator: Evaluator) -> str:
    carried = stored_source(store, evaluator.source_hash).carried()
    return f"{carried.digests[evaluator.function] if carried else evaluator.source_hash}:{evaluator.function}"


def solve_of(store: Store, uid: str) -> Solve:
    run = headers.require(store, uid)
    if run.kind != Solve.kind:
        raise InvalidInput(
            "not_a_solve", f"The run {run.name} is not a solve. `hortus runs` lists the others."
        )
    solve = load_driver(run.name, read_spec(store, uid, run.generation))
    assert isinstance(solve, Solve)
    return solve
