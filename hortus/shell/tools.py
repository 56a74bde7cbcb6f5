"""The assistant's tools. They run in the executor, so no prompt can bypass their checks."""

import re
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from functools import partial
from hashlib import sha256
from importlib.util import decode_source
from pathlib import Path
from typing import Any, Literal

import msgspec
from msgspec.structs import asdict, replace

from bus import inputs
from bus.connection.location import Location
from bus.storage import catalogue, evidence, headers
from contracts import ids
from contracts.encoding import Strict
from contracts.errors import Rejected
from contracts.evaluators import Evaluator, Inspection, Purpose
from contracts.records import APPROVED, Returned
from contracts.tools import ToolContext, tool
from hortus.optimize import foundry
from hortus.optimize.outputs import Output
from hortus.runs.options import ResumeOptions
from hortus.runs.server import Server
from hortus.shell.transcript import SOLVING

MAX_READ_BYTES = 100_000


class Suggestion(Strict, frozen=True):
    """For one function. What is left out is detected."""

    function: str
    evaluator_id: str | None = None
    purpose: Purpose | None = None
    dimension: int | None = None


class Variable(Strict, frozen=True):
    """It has a min and a max, or else choices."""

    name: str
    min: float | None = None
    max: float | None = None
    start: float | str | None = None
    integer: bool | None = None
    log: bool | None = None
    choices: list[int | float | str] | None = None


class Confirmed(Strict, frozen=True):
    """The file as the user was shown it, and the evaluators they chose. The shell records this with its approval."""

    inspection: Inspection
    chosen: list[Evaluator]


@tool(effect="pure")
def read_file(path: str, context: ToolContext) -> str:
    """Read a Python file under the working directory, or a file that the user named."""
    with _serving(context) as (server, _):
        file = permitted_file(path, _said(server, context))
    if file.stat().st_size > MAX_READ_BYTES:
        raise Rejected("too_large", f"{path} has more than {MAX_READ_BYTES:,} bytes. Register it unread.")
    return decode_source(file.read_bytes())


@tool(effect="idempotent", approval=True, timeout=600)
def register_evaluators(file_path: str, functions: list[Suggestion], context: ToolContext) -> dict[str, Any]:
    """Propose functions of a file as evaluators; an empty list proposes all. The user confirms each."""
    with _serving(context) as (server, serving), foundry.registrar(server, serving) as registrar:
        uid = ids.uid_of(context.request_id)
        attempts = evidence.attempts(server.store, uid, "tools", context.request_id)
        if note := next(attempt.detail for attempt in attempts if attempt.verdict == APPROVED):
            confirmed = msgspec.json.decode(note, type=Confirmed)
        else:  # Approved outside the shell, so the arguments are what the person saw.
            inspection = registrar.inspect(permitted_file(file_path, _said(server, context)))
            confirmed = Confirmed(inspection, proposed(inspection, functions))
        registration = registrar.confirm(confirmed.inspection, confirmed.chosen)
    return {"registered": list(map(_described, registration.registered))}


@tool(effect="pure")
def list_evaluators(context: ToolContext) -> list[dict[str, Any]]:
    """List the registered evaluators."""
    with _serving(context) as (server, _):
        return list(map(_described, foundry.evaluators(server.store)))


@tool(effect="pure")
def create_nlp(
    objective: str,
    constraints: list[str] | None = None,
    sense: Literal["min", "max"] = "min",
    bounds: list[list[float | None]] | None = None,
    x0: list[float] | None = None,
    variables: list[Variable] | None = None,
    more_objectives: list[str] | None = None,
    budget: int | None = None,
    noise: float | None = None,
    batch: int | None = None,
    keep_files: list[str] | None = None,
) -> dict[str, Any]:
    """Make a problem the current one. objective is an evaluator's id, and a constraint reads "id >= 1.5".

    variables: named ones, in place of bounds and x0.
    more_objectives: up to two, each as "id" or "max id".
    budget: the most points to evaluate.
    noise: the outputs' relative noise.
    """
    keys: dict[str, Any] = {"objective": objective, "sense": sense, "constraints": constraints}
    keys |= {
        "bounds": bounds,
        "x0": x0,
        "budget": budget,
        "noise": noise,
        "batch": batch,
        "keep_files": keep_files,
    }
    if variables:
        described = [{key: it for key, it in asdict(each).items() if it is not None} for each in variables]
        keys["variables"] = {each.pop("name"): each for each in described}
        if len(keys["variables"]) < len(variables):
            raise Rejected("invalid_problem", "Two variables have the same name. Give each once.")
    if more_objectives:
        keys |= {"objectives": [f"{sense} {objective}", *more_objectives], "objective": None, "sense": None}
    return checked_problem(keys, Location())


@tool(effect="idempotent", timeout=1e8)
def solve(
    context: ToolContext,
    method: str | None = None,
    objective: str | None = None,
    constraints: list[str] | None = None,
    sense: Literal["min", "max"] | None = None,
    budget: int | None = None,
    earlier: list[str] | None = None,
) -> dict[str, Any]:
    """Solve the current problem, or the one given here. Give a method, such as SLSQP, only if the user names one.

    earlier: runs or CSV files whose evaluations are reused.
    """
    with _serving(context) as (server, _):
        keys = _current_problem(server, context)
        if objective and _resolved(server, objective) not in _objectives(server, keys):
            keys = {"objective": objective}
        for source in earlier or ():
            if not (catalogue.find(server.store, source) or is_named(source, _said(server, context))):
                raise Rejected("not_permitted", f"{source} is no run, and no file that the user named.")
    changes = {"constraints": constraints, "sense": None if "objectives" in keys else sense, "budget": budget}
    keys |= {key: value for key, value in changes.items() if value is not None}
    return _solved(context, keys, method=method, earlier=earlier or ())


@tool(effect="idempotent", timeout=1e8)
def sample(context: ToolContext, lhs: int | None = None, grid: list[str] | None = None) -> dict[str, Any]:
    """Evaluate the current problem at lhs points that fill its bounds, or on a grid such as ["width=1,2"]."""
    from hortus.optimize.solve import designs

    if bool(grid) == (lhs is not None and lhs > 0):
        raise Rejected("invalid_arguments", "Give either lhs, as a positive number, or grid.")
    with _serving(context) as (server, _):
        keys = _current_problem(server, context)
    design = partial(designs.grid, axes=grid) if grid else partial(designs.latin_hypercube, count=lhs or 0)
    return _solved(context, keys, design=design)


TOOLS = (read_file, register_evaluators, list_evaluators, create_nlp, solve, sample)


def _solved(
    context: ToolContext, keys: dict[str, Any], *, method: str | None = None, **plan: Any
) -> dict[str, Any]:
    """Runs a solve or a sample. `plan` has further arguments for `prepare_solve`."""
    from hortus.optimize.solve.api import run_prepared
    from hortus.optimize.solve.prepare import prepare_solve
    from hortus.optimize.solve.problem import read_problem

    if not (keys.get("objective") or keys.get("objectives")):
        raise Rejected("no_problem", "There is no problem yet. Give an objective, or use create_nlp.")
    problem = read_problem(None, keys | {"method": method})
    with _serving(context) as (server, serving):
        # The solve is named after the request, so that a retry after a crash resumes it.
        prepared = prepare_solve(
            problem, server.location, name=solve_name(context.request_id), jobs=1, **plan
        )
        found = run_prepared(prepared, server, serving, may_resume=True)
        report = "\n".join([*(f"Warning: {notice}" for notice in prepared.notices), str(found)])
    return {
        "success": found.success,
        "x": found.x,
        "objective": found.objective,
        "problem": keys,
        "report": report,
    }


def solve_name(request_id: str) -> str:
    return f"solve-{sha256(request_id.encode()).hexdigest()[:6]}"


def checked_problem(keys: dict[str, Any], location: Location) -> dict[str, Any]:
    """Checks a problem's names and lengths against the Foundry, and returns the keys that have a value."""
    from hortus.optimize.solve.prepare import prepare_solve
    from hortus.optimize.solve.problem import read_problem

    prepare_solve(read_problem(None, keys), location, name=None, jobs=1)
    return {key: value for key, value in keys.items() if value}


def proposed(inspection: Inspection, suggestions: Iterable[Suggestion]) -> list[Evaluator]:
    """Returns the candidates that the model named, with its suggestions in place of the detected values."""
    wanted = {each.function: each for each in suggestions}
    return [
        replace(each, **{field: value for field, value in asdict(given).items() if value is not None})
        for each in inspection.candidates
        if (given := wanted.get(each.function) if wanted else Suggestion(each.function))
    ]


def is_named(path: str, said: Iterable[str]) -> bool:
    """Whether the user typed this very path, and not a longer one that contains it."""
    whole = re.compile(rf"""(?<![^\s"'`(]){re.escape(path)}(?=[.,;:!?]*(?:[\s"'`)]|$))""")
    return bool(path) and any(map(whole.search, said))


def permitted_file(path: str, said: Iterable[str]) -> Path:
    try:
        file = Path(path).expanduser().resolve()  # A symlink is checked as its target.
    except (ValueError, RuntimeError, OSError):
        raise Rejected("not_a_file", "That is no path.") from None
    if not (is_named(path, said) or (file.suffix == ".py" and file.is_relative_to(Path.cwd()))):
        raise Rejected(
            "not_permitted", "Only Python files under the working directory, and files that the user named."
        )
    if not file.is_file():
        raise Rejected("not_a_file", f"There is no file {path}.")
    return file


@contextmanager
def _serving(context: ToolContext) -> Iterator[tuple[Server, ResumeOptions]]:
    """Yields the server of the assistant's run, and options that use that run's workers."""
    server = Server(Location())
    with closing(server.store):
        yield server, ResumeOptions(pool=headers.require(server.store, ids.uid_of(context.request_id)).pool)


def _said(server: Server, context: ToolContext) -> list[str]:
    """Returns everything that the user has typed to the assistant. No agent can add to this."""
    run = headers.require(server.store, ids.uid_of(context.request_id))
    given = inputs.read(server.store, run.uid, after=0, until=run.inputs)
    from_user = (ids.OUTSIDE, "send_message")
    return [each.arguments["text"] for each in given if (each.actor_id, each.action) == from_user]


def _current_problem(server: Server, context: ToolContext) -> dict[str, Any]:
    problem: dict[str, Any] = {}
    for record in evidence.scan(server.store, ids.uid_of(context.request_id)):
        if isinstance(record, Returned) and record.status == "ok":
            if record.call.action == "create_nlp":
                problem = record.value
            elif record.call.action in SOLVING:
                problem = record.value["problem"]
    return problem


def _objectives(server: Server, keys: dict[str, Any]) -> list[Output]:
    written = keys.get("objectives") or filter(None, [keys.get("objective")])
    return [_resolved(server, each) for each in written]


def _resolved(server: Server, objective: str) -> Output:
    """Resolves an objective to an evaluator's id, so that its id and its function's name compare equal."""
    from hortus.optimize.solve.problem import sense_and_name

    named = Output.named(sense_and_name(objective)[1])
    return Output(foundry.find(server.store, named.evaluator).evaluator_id, named.part)


def _described(evaluator: Evaluator) -> dict[str, Any]:
    return {key: getattr(evaluator, key) for key in ("evaluator_id", "function", "purpose", "dimension")}
