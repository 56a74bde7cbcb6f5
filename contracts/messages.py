"""The messages of a decision, as users see them. Golden files freeze their stored form."""

from typing import Annotated, Any, Literal

from msgspec import Meta

from contracts.encoding import Strict, Versioned

Name = Annotated[str, Meta(min_length=1)]
Count = Annotated[int, Meta(ge=0)]


class WorldEvent(Versioned, frozen=True, kw_only=True):
    """One fact of a run's log. `world_revision` is the world's revision once the event has happened."""

    event_id: Name
    request_id: Name
    actor_id: Name
    tick: Count
    kind: Name
    payload: dict[str, Any]
    world_revision: Count


class AgentMessage(Versioned, frozen=True, kw_only=True):
    """A message from an agent or from `outside`. `to` is an agent's id, `all` or `outside`."""

    sender: Name
    to: Name
    text: str
    tick: Count


class MemoryItem(Versioned, frozen=True, kw_only=True):
    """Something that an agent chose to remember."""

    actor_id: Name
    text: str
    tick: Count


class Decision(Versioned, frozen=True, kw_only=True):
    """A policy's choice for one turn: the name of an action, its arguments, and optionally a goal and a reason."""

    goal: str = ""
    action: Name
    arguments: dict[str, Any] = {}  # noqa: RUF012 (msgspec copies it)
    reason: str = ""


class ToolCall(Versioned, frozen=True, kw_only=True):
    """A Decision as the executor receives it, with the revision of the world that the agent saw."""

    request_id: Name
    actor_id: Name
    tick: Count
    world_revision: Count
    action: Name
    arguments: dict[str, Any]


class ToolResult(Versioned, frozen=True, kw_only=True):
    """How a turn ended. `code` and `detail` explain any status but `ok`; `value` is an outside tool's."""

    request_id: Name
    actor_id: Name
    tick: Count
    status: Literal["ok", "rejected", "failed", "passed"]
    code: str | None = None
    detail: str = ""
    value: Any = None


class ToolSchema(Strict, frozen=True):
    """An action that an agent may take. `parameters` is the JSON Schema of its arguments."""

    name: Name
    description: str
    parameters: dict[str, Any]


class RecentEvent(Strict, frozen=True):
    """An event of the agent's own, without the ids that must not reach a prompt."""

    tick: Count
    kind: Name
    payload: dict[str, Any]


class Omitted(Strict, frozen=True):
    """How many items an Observation left out to stay bounded."""

    messages: Count = 0
    memories: Count = 0
    recent: Count = 0


class Observation(Versioned, frozen=True, kw_only=True):
    """All that an agent knows at one turn: a pure function of the spec and a prefix of the log.

    `turn` counts the agent's earlier turns. `seed` derives from the run's seed, the agent and the turn,
    for policies that draw random numbers.
    """

    request_id: Name
    actor_id: Name
    tick: Count
    world_revision: Count
    view: Any
    turn: Count = 0
    seed: Count = 0
    messages: tuple[AgentMessage, ...] = ()
    memories: tuple[MemoryItem, ...] = ()
    recent: tuple[RecentEvent, ...] = ()
    last_result: ToolResult | None = None
    omitted: Omitted = Omitted()
    instructions: str = ""
    tools: tuple[ToolSchema, ...] = ()
