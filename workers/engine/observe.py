"""Building an Observation, a pure function of a prefix of the log."""

from collections.abc import Container
from hashlib import blake2b
from typing import Any, cast

import msgspec

from contracts import log
from contracts.encoding import encode, in_own_order, storable
from contracts.errors import InvalidInput
from contracts.log import LoggedEvent
from contracts.messages import Observation, Omitted, RecentEvent, ToolResult
from contracts.stored_spec import StoredSpec
from workers.engine.projection import Projection


def observe(projection: Projection, actor_id: str) -> Observation:
    """What one agent knows now, ready to encode: its view and payloads are still JSON bytes."""
    runtime = projection.runtime
    agent = runtime.minds[actor_id]
    view = view_of(projection, actor_id)
    unread = agent.unread(runtime.broadcasts)
    messages = agent.mail(actor_id, runtime.broadcasts) if unread else ()
    memories = tuple(agent.memories[:0])
    if agent.memories and (count := projection.spec.profile(actor_id).memory):
        # Decoded, since JSON's escapes would glue an `n` to the word after each line break.
        situation = " ".join([*_texts(msgspec.json.decode(view)), *(message.text for message in messages)])
        memories = projection.recalls[actor_id].choose(agent.memories, situation, count)
    seed = blake2b(f"{projection.spec.seed}:{actor_id}:{agent.turn}".encode(), digest_size=4).digest()
    return Observation(
        request_id=projection.request_id(actor_id),
        actor_id=actor_id,
        tick=runtime.tick,
        world_revision=runtime.world_revision,
        view=msgspec.Raw(view),
        turn=agent.turn,
        seed=int.from_bytes(seed) >> 1,  # Some providers take only a signed 32-bit seed.
        messages=messages,
        memories=memories,
        recent=tuple(
            [RecentEvent(event.tick, event.kind, cast(Any, event.payload)) for event in agent.recent]
        ),
        last_result=result_of(agent.last_turn) if agent.last_turn else None,
        omitted=Omitted(
            unread - len(messages), len(agent.memories) - len(memories), agent.events - len(agent.recent)
        ),
    )


def view_of(projection: Projection, actor_id: str) -> bytes:
    view = projection.world.observe(projection.state, actor_id)
    try:
        data = storable(view, "a view that")
        # A set in the state may come back from a snapshot in another order, which no agent should notice.
        return data if projection.rules.states.is_plain else encode(in_own_order(view))
    except InvalidInput as error:
        raise InvalidInput("invalid_world", f"{projection.rules.place('observe')} gave {error}") from None


def completed(observation: Observation, spec: StoredSpec, withheld: Container[str] = ()) -> Observation:
    """The Observation with its instructions and tools, which are stored once, in the spec."""
    profile = spec.profile(observation.actor_id)
    tools = tuple([spec.schemas[name] for name in profile.tools if name not in withheld])
    return msgspec.structs.replace(observation, instructions=profile.instructions, tools=tools)


def result_of(event: LoggedEvent) -> ToolResult:
    """How a request ended, from the first of its events."""
    how: dict[str, Any] = {"status": "ok"}
    if event.kind == log.PASSED:
        how = {"status": "passed", "code": "invalid_replies", "detail": "None of your replies could be read."}
        if code := msgspec.json.decode(event.payload).get("code"):
            how |= {"code": code, "detail": "You gave no answer on that turn."}
    elif event.kind == log.TOOL_RESULT or (not event.version and event.kind.endswith(log.REJECTED_SUFFIX)):
        how = {"status": "rejected"} | msgspec.json.decode(event.payload)
        del how["action"], how["arguments"]
    return ToolResult(request_id=event.request_id, actor_id=event.actor_id, tick=event.tick, **how)


def _texts(value: Any) -> list[str]:
    if isinstance(value, dict):
        return [*value, *_texts(list(value.values()))]
    return [text for item in value for text in _texts(item)] if isinstance(value, list) else [str(value)]
