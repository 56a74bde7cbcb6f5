"""The spec of a solve. All that can be refused is refused here, before there is a run."""

from contextlib import closing
from functools import partial
from importlib.metadata import version
from typing import NamedTuple

from bus import runs
from bus.location import Location
from bus.store import Store
from contracts.errors import InvalidInput
from contracts.pinned import PinnedSpec
from hortus.handle import made_up_name
from hortus.optimize import foundry
from hortus.optimize.foundry.listing import no_such_evaluator
from hortus.optimize.solving.driver import Solve, checked_count
from hortus.optimize.solving.formulating import formulate
from hortus.optimize.solving.formulation import FEASIBLE
from hortus.optimize.solving.problem import Problem
from hortus.pinning import pin_driven
from hortus.sites import driver_of


class Plan(NamedTuple):
    """`notices` are warnings for the user."""

    name: str
    solve: Solve
    spec: PinnedSpec
    notices: list[str]


def plan(
    problem: Problem, location: Location, *, name: str | None, jobs: int | str, from_run: str | None
) -> Plan:
    if name is not None:
        runs.require_valid_name(name)
    if location.is_unused:
        raise no_such_evaluator(problem.objective)
    with closing(location.open()) as store:
        formulation, evaluators = formulate(problem, partial(foundry.find, store))
        notices = {each.path: notice for each in evaluators if (notice := foundry.changed_notice(each))}
        fingerprints = {each.evaluator_id: f"{each.source_hash}:{each.function}" for each in evaluators}
        notices |= {
            str(
                each
            ): f"{each} counts as kept when it is missed by up to {FEASIBLE:g}. If that is too coarse, "
            "let the function return a smaller unit."
            for each in formulation.constraints
            if 0 < abs(each.value) < 100 * FEASIBLE
        }
        earlier = None
        if from_run is not None:
            earlier, other = _solve_named(store, from_run)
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
    return Plan(name or made_up_name(formulation.objective.evaluator), solve, spec, list(notices.values()))


def solve_of(store: Store, uid: str) -> Solve:
    run = runs.require(store, uid)
    if run.driver != Solve.kind:
        raise InvalidInput(
            "not_a_solve", f"The run {run.name} is not a solve. `hortus runs` lists the others."
        )
    solve = driver_of(run.name, runs.read_spec(store, uid, run.generation))
    assert isinstance(solve, Solve)
    return solve


def _solve_named(store: Store, name: str) -> tuple[str, Solve]:
    if (uid := runs.find(store, name)) is None:
        raise runs.no_such_run(name, runs.names(store))
    return uid, solve_of(store, uid)
