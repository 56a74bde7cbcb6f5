"""The executor's handler for the world: it applies calls, appends their events and wakes the next agents."""

from collections.abc import Sequence

from bus.commit_plan import Append, Commit
from contracts.encoding import encode
from contracts.errors import InvalidInput
from contracts.holds import Hold, hold_id
from contracts.log import Page
from contracts.records import Called, Envelope, Returned, Wake
from workers.engine import snapshots
from workers.engine.projection import Projection
from workers.engine.tick import advance, log_results
from workers.loop.served_run import ServedRun
from workers.usercode.loader import code_hash

JUDGED_TOGETHER = 10
MOST_PASSES = 0.9
_SMALL_PAGE_BYTES = 8_192


def handle(run: ServedRun, messages: Sequence[Envelope]) -> Commit:
    projection = run.projection()
    runtime = projection.runtime
    calls = [message for message in messages if isinstance(message, Called | Returned)]
    if run.spec.driver:
        step = log_results(projection, run.unanswered(calls))
    else:
        step = advance(projection, calls, run.inputs(after=runtime.inputs))

    append = Append(step.draft.start, step.draft.pages())
    work = Commit([*step.answers], append=append)
    if append.pages:
        work.fields |= {"length": runtime.length, "digest": runtime.digest.hex(), "ticks": runtime.tick}
        work.fields |= {"decisions": runtime.decisions, "world_revision": runtime.world_revision}
    if runtime.length >= (run.header.snapshot_due or snapshots.events_until_next(0)):
        append.snapshot = snapshots.save(projection, code_hash(run.spec))
        work.fields["snapshot_due"] = runtime.length + snapshots.events_until_next(len(append.snapshot))

    if run.spec.driver:
        return work
    if hold := _nearly_all_passes(run, projection, work):
        if projection.is_over and not append.pages:  # Resumed, with no turn left in which to do better.
            work.ends_as, work.fields["failure"] = "failed", hold.message
        else:
            work.holds.append(hold)
    elif projection.is_over:
        work.ends_as = "finished"
        append.inputs = runtime.inputs  # Input that was acknowledged meanwhile must not be left out.
    elif projection.is_asleep:
        work.fields["asleep_at"] = runtime.inputs
    elif append.pages and step.woken != ():
        page = append.pages[0] if _is_small(append.pages) else None
        work.messages.append(Wake(position=projection.position, actors=step.woken, page=page))
    return work


def _is_small(pages: Sequence[Page]) -> bool:
    return len(pages) == 1 and len(encode(pages[0])) <= _SMALL_PAGE_BYTES


def _nearly_all_passes(run: ServedRun, projection: Projection, work: Commit) -> Hold | None:
    """A hold if nearly every turn was a pass. Each stretch is judged once, so a resumed run gets a new chance."""
    decisions, passes = projection.runtime.decisions, projection.runtime.passes
    if not projection.is_over:
        if decisions - run.header.judged_decisions < JUDGED_TOGETHER:
            return None
        work.fields |= {"judged_decisions": decisions, "judged_passes": passes}
        decisions, passes = decisions - run.header.judged_decisions, passes - run.header.judged_passes
    if not passes or passes < MOST_PASSES * decisions:
        return None
    return Hold(
        id=hold_id(run.uid, "invalid_replies"),
        kind="model",
        error_class=InvalidInput.error_class,
        code="invalid_replies",
        message=f"In {passes} of {decisions} turns no reply of the model could be read. `hortus trace` shows them. "
        "Use a model that can follow a JSON schema, or allow it more tokens.",
    )
