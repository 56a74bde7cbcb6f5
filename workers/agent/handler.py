"""The agent role's handler: it turns a Wake into Observations, and a Decision into a ToolCall."""

from collections.abc import Sequence

from bus.commit_plan import Commit
from contracts.log import PASSED
from contracts.messages import Decision, ToolCall
from contracts.records import Called, Close, Decided, Envelope, Observed, TurnInfo, Wake
from workers.engine.observe import observe
from workers.loop.served_run import ServedRun


def handle(run: ServedRun, messages: Sequence[Envelope]) -> Commit:
    calls = [_call(run, message) for message in messages if isinstance(message, Decided)]
    wakes = [message for message in messages if isinstance(message, Wake)]
    return Commit([*(_observations(run, wakes) if wakes else ()), *calls])


def _call(run: ServedRun, decided: Decided) -> Called:
    turn, decision = decided.turn, decided.decision or Decision(action=PASSED)
    call = ToolCall(
        request_id=turn.request_id,
        actor_id=turn.actor_id,
        tick=turn.tick,
        world_revision=turn.world_revision,
        action=decision.action,
        arguments=decision.arguments,
    )
    if decided.decision is None:
        return Called(turn=turn, call=call, route="pass")
    return Called(turn=turn, call=call, route="outside" if call.action in run.spec.outside else "world")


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
    return [
        Observed(
            turn=TurnInfo(seen.request_id, seen.actor_id, seen.tick, seen.world_revision, position, roster),
            observation=seen,
            generation=run.header.generation,
        )
        for seen in (observe(projection, actor_id) for actor_id in due)
    ]


def _with_room_before_the_end(run: ServedRun, due: Sequence[str]) -> Sequence[str]:
    """Give a free run's last turns to agents that have begun them, since a call may be waiting for approval."""
    projection = run.projection()
    if projection.turns_left >= len(due):
        return due
    begun = run.begun(map(projection.request_id, due))
    return sorted(due, key=lambda actor_id: projection.request_id(actor_id) not in begun)[
        : int(projection.turns_left)
    ]
