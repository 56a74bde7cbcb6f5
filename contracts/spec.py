"""What a user fills in to describe a run."""

from collections.abc import Callable, Sequence
from typing import Annotated, Any, Literal

from msgspec import Meta
from msgspec.structs import replace

from contracts.encoding import Strict
from contracts.model import Policy, Prompt
from contracts.tools import OutsideTool
from contracts.world import Action, World

MAX_AGENTS = 100_000

Mode = Literal["lockstep", "free"]
Waking = Literal["tick", "message"]
CacheMode = bool | Literal["only"]
Seconds = Annotated[float, Meta(gt=0, le=1e9)]


class Agent(Strict, frozen=True):
    """One agent of a run.

    id: its name, which no other agent of the run has.
    instructions: what a language model is told about its part.
    policy: a policy URI, a function, a class that is built with no arguments, or an instance of a Struct or dataclass.
    tools: its outside tools. If you list any of the world's actions here, the agent may use only those.
    wake: `tick` acts on every tick; `message` sleeps until it has a message or a tool's result to read.
    messages: whether it may use `send_message`.
    memory: how many of its memories it is shown. With 0 it may not use `remember`.
    history: how many of its own latest events it is shown.
    prompt: for a language model, turns an Observation into the user's message, or into the whole chat.
    tags: labels of the user's, which appear in the `decisions` table.
    """

    id: str
    policy: Policy = "fake://"
    instructions: str = ""
    tools: Sequence[OutsideTool | type[Action] | Callable[..., Any]] = ()
    wake: Waking = "tick"
    messages: bool = True
    memory: int = 5
    history: int = 5
    prompt: Prompt | None = None
    tags: dict[str, str] | Sequence[str] = ()


class RunSpec(Strict, frozen=True, kw_only=True):
    """Everything that decides what happens in a run, apart from its inputs and its policies' replies.

    world: None for agents that only talk, remember and use tools.
    mode: in `lockstep` all agents act on the same state each tick; in `free` each goes at its own pace.
    max_ticks: None goes on until the world is `done`, or for ever.
    """

    world: World[Any] | None = None
    agents: Sequence[Agent]
    seed: int = 0
    mode: Mode = "lockstep"
    max_ticks: int | None = None


class Limits(Strict, frozen=True, kw_only=True):
    """Bounds on a run, counted across all its workers. They can pause a run, but never change its events.

    Where a policy takes steps, each request to a model counts as one call.

    usd, tokens: no model call starts once this much is spent. Those in flight then may pass it.
    rate_per_minute: the most policy calls that start in a minute, evenly spaced.
    concurrency: the most policy calls in flight. None leaves it to what the workers can hold.
    call_timeout_s: how long one policy call may take before it counts as a timeout.
    outage_s: how long a failing policy is retried before the run is held.
    world_timeout_s: how long one method of the world may take before the run is held.
    steps_per_turn: how many steps one turn may take before the run is held.
    """

    usd: Annotated[float, Meta(ge=0, le=1e12)] | None = None
    tokens: Annotated[int, Meta(ge=0, le=10**18)] | None = None
    rate_per_minute: Annotated[float, Meta(ge=0.001, le=1e9)] | None = None
    concurrency: Annotated[int, Meta(ge=1, le=1_000_000)] | None = None
    call_timeout_s: Seconds = 120
    outage_s: Seconds = 120
    world_timeout_s: Seconds = 30
    steps_per_turn: Annotated[int, Meta(ge=1, le=1_000_000)] = 1000


def with_policy(spec: RunSpec, policy: Any) -> RunSpec:
    return replace(spec, agents=[replace(agent, policy=policy) for agent in spec.agents])
