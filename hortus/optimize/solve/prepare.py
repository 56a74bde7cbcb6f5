"""Builds the spec of a solve. Mistakes in the problem are refused here, before a run exists."""

from collections.abc import Sequence
from contextlib import closing
from importlib.metadata import version
from typing import NamedTuple

from bus.connection.location import Location
from bus.connection.store import Store
from bus.foundry import source as stored_source
from bus.storage import catalogue, headers
from bus.storage.specs import read_spec
from contracts.errors import InvalidInput
from contracts.evaluators import Evaluator
from contracts.stored_spec import StoredSpec
from hortus.optimize import foundry
from hortus.optimize.foundry.lookup import no_such_evaluator
from hortus.optimize.solve.driver import Solve, checked_count
from hortus.optimize.solve.formulate import formulate
from hortus.optimize.solve.formulation import FEASIBLE
from hortus.optimize.solve.problem import Problem
from hortus.runs.consent import load_driver
from hortus.runs.handle import made_up_name
from hortus.spec.pin import pin_driven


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
    from_run: str | None,
    given: Sequence[Evaluator] = (),
) -> PreparedSolve:
    """`given` are the evaluators of the functions that the caller passed. Others are looked up."""
    if name is not None:
        catalogue.require_valid_name(name)
    if location.is_unused:
        raise no_such_evaluator(problem.objective)
    with closing(location.open()) as store:
        by_id = {each.evaluator_id: each for each in given}
        formulation, evaluators = formulate(
            problem, lambda name: by_id.get(name) or foundry.find(store, name)
        )
        found = (each for each in evaluators if each not in given)
        notices = {each.path: notice for each in found if (notice := foundry.changed_notice(each))}
        fingerprints = {each.evaluator_id: _fingerprint(store, each) for each in evaluators}
        for each in formulation.constraints:
            if 0 < abs(each.value) < 100 * FEASIBLE:
                notices[str(each)] = (
                    f"{each} counts as kept when it is missed by up to {FEASIBLE:g}. If that is too coarse, "
                    "let the function return a smaller unit."
                )
        earlier = None
        if from_run is not None:
            if (earlier := catalogue.find(store, from_run)) is None:
                raise catalogue.no_such_run(from_run, catalogue.names(store))
            other = solve_of(store, earlier)
            if stale := [key for key, own in fingerprints.items() if own not in other.fingerprints.values()]:
                notices[earlier] = (
                    f"{from_run} has no points of {', '.join(stale)} as the code is now, so those are evaluated anew."
                )
        solve = Solve(
            problem=formulation,
            fingerprints=fingerprints,
            scipy_version=version("scipy"),
            jobs=checked_count("jobs", jobs),
            max_evals=problem.max_evals,
            earlier=earlier,
        )
        spec = pin_driven(Solve.kind, solve, [foundry.tool_for(store, evaluators, problem.timeout)])
    name = name or made_up_name(formulation.objective.evaluator)
    return PreparedSolve(name, solve, spec, list(notices.values()))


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
