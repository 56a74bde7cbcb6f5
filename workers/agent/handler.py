"""The agent role's handler: it turns a Wake into Observations, and a Decision into a ToolCall.

In lockstep a new Decision brings its ToolCall along in its own commit, so only one that is repeated comes here.
"""

from collections.abc import Sequence

from msgspec import UNSET

from bus.commit_plan import Commit
from contracts.records import Close, Continue, Decided, Envelope, Observed, TurnInfo, Wake
from workers.engine.calls import call_for
from workers.engine.observe import observe
from workers.loop.served_run import ServedRun

_SMALLEST_PART, _MOST_PARTS = 200, 8


def handle(run: ServedRun, messages: Sequence[Envelope]) -> Commit:
    calls = [call_for(message, run.spec) for message in messages if isinstance(message, Decided)]
    wakes = [message for message in messages if isinstance(message, Wake)]
    parked = [turn for message in messages if isinstance(message, Continue) for turn in message.turns]
    return Commit([*(_observations(run, wakes) if wakes else ()), *calls], repeats=run.begun(parked))


def _observations(run: ServedRun, wakes: Sequence[Wake]) -> Sequence[Envelope]:
    projection = run.projection(wake.page for wake in wakes if wake.page)
    position = projection.position
    if not projection.is_free and all(wake.position not in (None, position) for wake in wakes):
        return ()  # That tick has closed.
    due = projection.due()
    if not due:
        return [Close()]
    roster = 0 if projection.is_free else len(due)
    if all(wake.actors is not None for wake in wakes):
        named = dict.fromkeys(actor_id for wake in wakes for actor_id in wake.actors or ())
        due = (
            list(named) if projection.all_always_due else [actor_id for actor_id in due if actor_id in named]
        )
    elif projection.is_free:
        due = _with_room_before_the_end(run, due)
    due, later = _first_part(due, len(projection.agents) if roster else 0)
    observed: list[Envelope] = [
        Observed(
            turn=TurnInfo(seen.request_id, seen.actor_id, seen.tick, seen.world_revision, position, roster),
            observation=seen,
            generation=run.header.generation,
            withheld=projection.withheld(seen.actor_id) or UNSET,
            has_state=bool(projection.runtime.minds[seen.actor_id].state) or UNSET,
        )
        for seen in (observe(projection, actor_id) for actor_id in due)
    ]
    return [*observed, Wake(position=position, actors=later)] if later else observed


def _first_part(due: Sequence[str], agents: int) -> tuple[Sequence[str], tuple[str, ...]]:
    """A large roster is observed in a few parts, so that the first calls to a model need not wait for the last."""
    size = max(_SMALLEST_PART, agents // _MOST_PARTS)
    return (due[:size], tuple(due[size:])) if agents and len(due) >= 2 * size else (due, ())


def _with_room_before_the_end(run: ServedRun, due: Sequence[str]) -> Sequence[str]:
    """Give a free run's last turns to agents that have begun them, since a call may be waiting for approval."""
    projection = run.projection()
    if projection.turns_left >= len(due):
        return due
    begun = {record.turn.request_id for record in run.begun(map(projection.request_id, due))}
    return sorted(due, key=lambda actor_id: projection.request_id(actor_id) not in begun)[
        : int(projection.turns_left)
    ]
