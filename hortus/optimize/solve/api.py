"""`hortus.solve`, which starts or resumes a solve from Python."""

import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from shlex import quote
from typing import Any, Literal, TypedDict, Unpack

from bus.connection.location import Location
from bus.storage import catalogue
from contracts.errors import InvalidInput
from contracts.spec import Limits
from contracts.stored_spec import StoredSpec
from hortus.console.progress import watching
from hortus.optimize.solve import history
from hortus.optimize.solve.points import Points
from hortus.optimize.solve.prepare import PreparedSolve, prepare_solve, solve_of
from hortus.optimize.solve.problem import read_problem
from hortus.optimize.solve.python_functions import Function, as_problem_keys
from hortus.optimize.solve.solution import Solution, solution
from hortus.runs.handle import Handle
from hortus.runs.options import ResumeOptions
from hortus.runs.resume import resume_run
from hortus.runs.server import Server
from hortus.runs.stored_files import evaluator_sources
from hortus.spec.loaders import load_as_played
from hortus.spec.validate import check_location
from workers.usercode import loader

__all__ = ["Solution", "solve"]


class Keys(TypedDict, total=False):
    objective: Function
    objectives: Sequence[Function | tuple[Literal["min", "max"], Function]]
    sense: Literal["min", "max"]
    constraints: Sequence[str | tuple[Function, str, float]]
    variables: Mapping[str, Mapping[str, Any]]
    bounds: Sequence[Sequence[float | None]] | Any
    x0: Sequence[float] | Any
    method: str
    budget: int | None
    batch: int
    noise: float | None
    keep_files: Sequence[str]
    max_evals: int | None
    timeout: float | None
    tol: float | None
    seed: int


def solve(
    problem: str | os.PathLike[str] | Callable[..., Any] | None = None,
    /,
    *,
    name: str | None = None,
    jobs: int = 1,
    from_run: str | os.PathLike[str] | Sequence[str | os.PathLike[str]] | None = None,
    if_exists: Literal["error", "resume"] = "error",
    retry_failed: bool = False,
    pool: str | None = None,
    progress: bool = True,
    data_dir: str | os.PathLike[str] | None = None,
    redis_url: str | None = None,
    **keys: Unpack[Keys],
) -> Solution:
    """Optimise, as a run that survives a crash. It returns when the solve ends or pauses.

    problem: a problem file, whose keys the other keywords replace; or the objective, if that is a function.
    objective: an evaluator's name, or a function, which is registered with the values that it has now.
    objectives: two or three of those. To maximise one, write "max life" or ("max", life).
    constraints: each is text, as in "stress <= 250", or a triple, as in (stress, "<=", 250).
    jobs: how many evaluations to make at once. It does not change the result.
    from_run: an earlier solve or a CSV file, or a list of them, whose evaluations are reused.
    if_exists: "resume" continues the solve of that name, with this `jobs`, `budget`, `max_evals` and `retry_failed`.

    The rest are as in a problem file, and as for `hortus.run`.
    """
    loader.stop_if_importing()
    if if_exists not in ("error", "resume"):
        raise InvalidInput("invalid_option", f'if_exists must be "error" or "resume", not {if_exists!r}.')
    file = None if problem is None or callable(problem) else Path(problem)
    given = {"objective": problem, **keys} if callable(problem) else dict(keys)
    check_location(data_dir, redis_url)
    location = Location(data_dir, redis_url)
    with watching(load_as_played, shown=progress) as watcher:
        server, options = Server(location), ResumeOptions(pool=pool, watcher=watcher)
        as_text, evaluators = as_problem_keys(given, server, options)
        written = read_problem(file, as_text)
        earlier = [from_run] if isinstance(from_run, str | os.PathLike) else from_run or ()
        prepared = prepare_solve(
            written, location, name=name, jobs=jobs, earlier=list(map(str, earlier)), given=evaluators
        )
        for notice in prepared.notices:
            watcher.warn(notice)
        return run_prepared(
            prepared, server, options, may_resume=if_exists == "resume", retry_failed=retry_failed
        )


def run_prepared(
    prepared: PreparedSolve,
    server: Server,
    options: ResumeOptions,
    *,
    may_resume: bool,
    retry_failed: bool = False,
) -> Solution:
    try:
        if may_resume and (uid := catalogue.find(server.store, prepared.name)):
            _resume(Handle(server, uid), prepared, options, retry_failed=retry_failed)
        else:
            uid = server.start(prepared.name, prepared.spec, Limits(), options)
    except KeyboardInterrupt as interrupt:
        interrupt.add_note(f"Go on with: hortus resume {quote(prepared.name)}")
        raise
    run = Handle(server, uid)
    return solution(Points(solve_of(server.store, uid), run), run)


def _resume(run: Handle, prepared: PreparedSolve, options: ResumeOptions, *, retry_failed: bool) -> None:
    stored, wanted = solve_of(run.store, run.uid), prepared.solve
    differences = stored.problem.differences(wanted.problem)
    spec = run.spec()
    # A solve of format 1 carried no values, so only its files can be compared.
    is_same = stored.fingerprints == wanted.fingerprints or (
        not spec.keeps_order and _files(prepared.spec) <= _files(spec)
    )
    if differences or not is_same:
        raise InvalidInput(
            "spec_differs",
            f"The solve {run.name} differs in its {', '.join(differences) or 'code or values'}. Choose another "
            f"name, or go on with it as it began: hortus resume {quote(run.name)}",
        )
    settings = {key: getattr(wanted, key) for key in ("jobs", "budget", "max_evals")} | {
        "retry_failed": retry_failed
    }
    changes = {key: str(value) for key, value in settings.items() if value != getattr(stored, key, False)}
    if wanted.budget and stored.budget and wanted.budget < stored.budget:
        recorded = history.evaluations(run.store, run.uid, stored.problem)
        if wanted.budget < len({each.call.x for each in recorded if not each.is_reused}):
            del changes["budget"]  # It was raised since this script was written, and is spent past that.
    resume_run(run, options.but(settings=changes))


def _files(spec: StoredSpec) -> set[str]:
    return {each for source in evaluator_sources(spec) for each in source.hashes().values()}
