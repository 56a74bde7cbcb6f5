"""Checking the values that a user filled in. msgspec checks types only when it decodes, so it has not seen these."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from os import PathLike
from types import UnionType
from typing import Annotated, Any

import msgspec
from msgspec import Meta
from msgspec.structs import replace

from contracts.encoding import encode, plain_number
from contracts.errors import HortusError, InvalidInput
from contracts.ids import RESERVED_ACTORS
from contracts.spec import MAX_AGENTS, Agent, Limits, Mode, RunSpec, Waking
from contracts.world import World
from workers.usercode.deadline import Overdue
from workers.usercode.origins import where

_Shown = Annotated[int, Meta(ge=0, le=1_000)]
_AGENT_FIELDS: dict[str, Any] = {
    "id": Annotated[str, Meta(min_length=1, max_length=200)],
    "instructions": Annotated[str, Meta(max_length=1_000_000)],
    "wake": Waking,
    "messages": bool,
    "memory": _Shown,
    "history": _Shown,
    "tags": dict[str, str] | tuple[str, ...],
}
_SPEC_FIELDS: dict[str, Any] = {
    "seed": Annotated[int, Meta(ge=-(2**63), le=2**63 - 1)],
    "mode": Mode,
    "max_ticks": Annotated[int, Meta(ge=1, le=10**12)] | None,
}


def mistake(message: str) -> InvalidInput:
    return InvalidInput("invalid_spec", message)


def require_type(parameter: str, value: object, kind: type | UnionType, wanted: str) -> None:
    if not isinstance(value, kind):
        raise InvalidInput("invalid_option", f"{parameter} must be {wanted}, not {value!r:.60}.")


def check_location(data_dir: object, redis_url: object) -> None:
    require_type("data_dir", data_dir, str | PathLike | None, "a path")
    # Only its type is shown, since a URL may hold a password.
    if not isinstance(redis_url, str | None):
        raise InvalidInput("invalid_option", f"redis_url must be text, not {type(redis_url).__name__}.")


def checked_spec(spec: RunSpec) -> RunSpec:
    """The spec, with Python's own numbers and text in place of NumPy's."""
    if not isinstance(spec, RunSpec):
        raise mistake(f"A run needs a hortus.RunSpec, not {spec!r:.60}.")
    if spec.world is not None and not isinstance(spec.world, World):
        name = getattr(spec.world, "__name__", "MyWorld")
        raise mistake(f"world must be an instance of a hortus.World, such as {name}().")
    if not isinstance(spec.agents, Sequence) or not 1 <= len(spec.agents) <= MAX_AGENTS:
        raise mistake(f"agents must be a list of 1 to {MAX_AGENTS:,} agents.")
    fields = {field: _converted(getattr(spec, field), kind, field) for field, kind in _SPEC_FIELDS.items()}
    spec = replace(spec, agents=list(map(_checked_agent, spec.agents)), **fields)
    ((commonest, count),) = Counter(agent.id for agent in spec.agents).most_common(1)
    if count > 1:
        raise mistake(f"{count} agents have the id {commonest!r}. Give each its own.")
    return spec


def checked_limits(limits: Limits | None) -> Limits:
    if limits is not None and not isinstance(limits, Limits):
        raise mistake(f"limits must be a hortus.Limits, not {limits!r:.60}.")
    given = limits or Limits()
    fields = msgspec.structs.fields(Limits)
    return Limits(
        **{
            each.name: _converted(getattr(given, each.name), each.type, f"Limits.{each.name}")
            for each in fields
        }
    )


@contextmanager
def user_errors(context: str) -> Iterator[None]:
    """Report an exception from the user's code as InvalidInput, with its file and line."""
    try:
        yield
    except HortusError:
        raise
    except (Exception, SystemExit, Overdue) as error:
        raise InvalidInput("code_failed", f"{context} {where(error)}") from error


def _checked_agent(agent: Agent) -> Agent:
    if not isinstance(agent, Agent):
        raise mistake(f"agents must hold hortus.Agent values, not {agent!r:.60}.")
    who = f"of agent {agent.id!r:.60}"
    fields = {
        name: _converted(getattr(agent, name), kind, f"The {name} {who}")
        for name, kind in _AGENT_FIELDS.items()
    }
    if agent.id in RESERVED_ACTORS:
        raise mistake(f"No agent may have the id {agent.id!r}: Hortus uses {', '.join(RESERVED_ACTORS)}.")
    if not isinstance(agent.tools, list | tuple):
        raise mistake(f"The tools of agent {agent.id} must be a list.")
    if agent.prompt is not None and not callable(agent.prompt):
        raise mistake(
            f"The prompt of agent {agent.id} must be a function of an Observation. Text goes in instructions."
        )
    return replace(agent, **fields)


def _converted(value: object, annotation: Any, what: str) -> Any:
    value = plain_number(value)
    try:
        encode(value)  # Text with a lone surrogate has the right type, and cannot be stored.
        return msgspec.convert(value, annotation)
    except (TypeError, ValueError, msgspec.MsgspecError) as error:
        raise mistake(f"{what} cannot be {value!r:.80}: {error}.") from None
