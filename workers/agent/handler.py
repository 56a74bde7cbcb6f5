"""The agent role's handler: it turns a Wake into Observations, and a Decision into a ToolCall.

In lockstep a new Decision brings its ToolCall along in its own commit, so only one that is repeated comes here.
"""

from collections.abc import Iterable, Sequence

from msgspec import UNSET

from bus.commit_plan import Commit
from bus.queue.consumer import backlog_fields
from contracts.encoding import encode
from contracts.records import Close, Continue, Decided, Envelope, Observed, Record, TurnInfo, Wake
from workers.engine.calls import call_for
from workers.engine.observe import observe
from workers.loop.parts import parts
from workers.loop.served_run import ServedRun

_SMALLEST_SHARE, _MOST_SHARES = 200, 8
_READ_TOGETHER = 32


def handle(run: ServedRun, messages: Sequence[Envelope]) -> Commit:
    calls = [call_for(message, run.spec) for message in messages if isinstance(message, Decided)]
    wakes = [message for message in messages if isinstance(message, Wake)]
    parked = [turn for message in messages if isinstance(message, Continue) for turn in message.turns]
    work = _observations(run, wakes) if wakes else Commit()
    work.messages += calls
    _continue(run, parked, work)
    return work


def _observations(run: ServedRun, wakes: Sequence[Wake]) -> Commit:
    """Observe for one part of the agents that are due. A new Wake names the others."""
    projection = run.projection(wake.page for wake in wakes if wake.page)
    position = projection.position
    if not projection.is_free and all(wake.position not in (None, position) for wake in wakes):
        return Commit()  # That tick has closed.
    due = projection.due()
    if not due:
        return Commit([Close()])
    roster = 0 if projection.is_free else len(due)
    if all(wake.actors is not None for wake in wakes):
        named = dict.fromkeys(actor_id for wake in wakes for actor_id in wake.actors or ())
        due = (
            list(named) if projection.all_always_due else [actor_id for actor_id in due if actor_id in named]
        )
    elif projection.is_free:
        due = _with_room_before_the_end(run, due)
    share = _first_share(due, len(projection.agents) if roster else 0)
    observed = _first_part(
        Observed(
            turn=TurnInfo(seen.request_id, seen.actor_id, seen.tick, seen.world_revision, position, roster),
            observation=seen,
            generation=run.header.generation,
            withheld=projection.withheld(seen.actor_id) or UNSET,
            has_state=bool(projection.runtime.minds[seen.actor_id].state) or UNSET,
        )
        for seen in (observe(projection, actor_id) for actor_id in share)
    )
    work = Commit([*observed])
    if later := tuple(due[len(observed) :]):
        work.messages.append(Wake(position=position, actors=later))
    if roster and len(observed) < len(share):  # In free mode, Decisions would have to wait with the Wake.
        work.fields = backlog_fields(len(observed))
    return work


def _continue(run: ServedRun, parked: Sequence[str], work: Commit) -> None:
    """Send on as many parked turns as make a part, and ask again for the others."""
    batches = (parked[first : first + _READ_TOGETHER] for first in range(0, len(parked), _READ_TOGETHER))
    work.repeats = _first_part(record for batch in batches for record in run.begun(batch))
    sent = {record.turn.request_id for record in work.repeats}
    if sent and (later := tuple(turn for turn in parked if turn not in sent)):
        work.messages.append(Continue(turns=later))


def _first_part(records: Iterable[Record]) -> list[Record]:
    return next(parts(records, lambda record: len(encode(record))), [])


def _first_share(due: Sequence[str], agents: int) -> Sequence[str]:
    """A large roster is divided even if its views are small, so that the first calls need not wait for the last."""
    size = max(_SMALLEST_SHARE, agents // _MOST_SHARES)
    return due[:size] if agents and len(due) >= 2 * size else due


def _with_room_before_the_end(run: ServedRun, due: Sequence[str]) -> Sequence[str]:
    """Give a free run's last turns to agents that have begun them, since a call may be waiting for approval."""
    projection = run.projection()
    if projection.turns_left >= len(due):
        return due
    begun = {record.turn.request_id for record in run.begun(map(projection.request_id, due))}
    return sorted(due, key=lambda actor_id: projection.request_id(actor_id) not in begun)[
        : int(projection.turns_left)
    ]
