"""The executor role: the only writer of a run's events."""

from collections.abc import Sequence

from bus.commit import Append, Commit
from contracts.envelopes import Called, Envelope, Wake
from workers.code import code_hash
from workers.engine import snapshots
from workers.engine.advancing import advance
from workers.served import ServedRun


def handle(run: ServedRun, messages: Sequence[Envelope]) -> Commit:
    projection = run.projection()
    ledger = projection.ledger
    calls = [message for message in messages if isinstance(message, Called)]
    step = advance(projection, calls, run.inputs(after=ledger.inputs))

    append = Append(step.draft.start, step.draft.pages())
    work = Commit([*step.answers], append=append)
    if append.pages:
        work.fields |= {"length": ledger.length, "digest": ledger.digest.hex(), "ticks": ledger.tick}
        work.fields |= {"decisions": ledger.decisions, "world_revision": ledger.world_revision}
    if ledger.length >= (run.header.snapshot_due or snapshots.events_until_next(0)):
        append.snapshot = snapshots.save(projection, code_hash(run.spec))
        work.fields["snapshot_due"] = ledger.length + snapshots.events_until_next(len(append.snapshot))

    if projection.is_over:
        work.ends_as = "finished"
        append.inputs = ledger.inputs  # Input that was acknowledged meanwhile must not be left out.
    elif projection.is_asleep:
        work.fields["asleep_at"] = ledger.inputs
    elif append.pages and step.woken != ():
        work.messages.append(Wake(position=projection.position, actors=step.woken))
    return work
