"""The assistant's tools. They run in the executor, so no prompt can bypass their checks."""

import re
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from hashlib import sha256
from importlib.util import decode_source
from pathlib import Path
from typing import Any, Literal

import msgspec
from msgspec.structs import asdict, replace

from bus import inputs
from bus.connection.location import Location
from bus.storage import evidence, headers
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

MAX_READ_BYTES = 100_000


class Suggestion(Strict, frozen=True):
    """For one function. What is left out is detected."""

    function: str
    evaluator_id: str | None = None
    purpose: Purpose | None = None
    dimension: int | None = None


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
) -> dict[str, Any]:
    """Make a problem the current one. objective is an evaluator's id, and a constraint reads "id >= 1.5"."""
    keys = {"objective": objective, "sense": sense, "constraints": constraints, "bounds": bounds, "x0": x0}
    return checked_problem(keys, Location())


@tool(effect="idempotent", timeout=1e8)
def solve(
    context: ToolContext,
    method: str = "auto",
    objective: str | None = None,
    constraints: list[str] | None = None,
    sense: Literal["min", "max"] | None = None,
) -> dict[str, Any]:
    """Solve the current problem, or the one given here. method is auto, SLSQP, trust-constr or COBYQA."""
    from hortus.optimize.solve import api

    with _serving(context) as (server, serving):
        keys = _current_problem(server, context)
        if objective and not (keys and _resolved(server, objective) == _resolved(server, keys["objective"])):
            keys = {"objective": objective}
    changes = {"constraints": constraints, "sense": sense}
    keys |= {key: value for key, value in changes.items() if value is not None}
    if not keys.get("objective"):
        raise Rejected("no_problem", "There is no problem yet. Give an objective, or use create_nlp.")
    # The solve is named after the request, so that a retry after a crash resumes it.
    name = solve_name(context.request_id)
    found = api.solve(name=name, if_exists="resume", pool=serving.pool, progress=False, method=method, **keys)
    outcome = {"success": found.success, "x": found.x, "objective": found.objective}
    return outcome | {"problem": keys, "report": str(found)}


TOOLS = (read_file, register_evaluators, list_evaluators, create_nlp, solve)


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
            elif record.call.action == "solve":
                problem = record.value["problem"]
    return problem


def _resolved(server: Server, objective: str) -> Output:
    """Resolves an objective to an evaluator's id, so that its id and its function's name compare equal."""
    named = Output.named(objective)
    return Output(foundry.find(server.store, named.evaluator).evaluator_id, named.part)


def _described(evaluator: Evaluator) -> dict[str, Any]:
    return {key: getattr(evaluator, key) for key in ("evaluator_id", "function", "purpose", "dimension")}
