"""The executor's handler for the world: it applies calls, appends their events and wakes the next agents."""

from collections.abc import Sequence

from bus.commit_plan import Append, Commit
from bus.storage import headers
from contracts.encoding import encode
from contracts.errors import InvalidInput
from contracts.holds import Hold, hold_id
from contracts.log import Page
from contracts.records import Called, Envelope, Returned, Wake
from contracts.value_types import Unsupported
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
    _save_state(run, projection, work, append)

    if run.spec.driver:
        return work
    if hold := _nearly_all_passes(run, projection, work):
        if projection.is_over and not append.pages:  # Resumed, with no turn left in which to do better.
            work.ends_as, work.fields["failure"] = "failed", hold.message
        else:
            work.holds.append(hold)
    elif projection.is_over:
        work.ends_as = "finished"
        work.fields |= _failed_tools(projection)
        append.inputs = runtime.inputs  # Input that was acknowledged meanwhile must not be left out.
    elif projection.is_asleep:
        work.fields["asleep_at"] = runtime.inputs
    elif append.pages and step.woken != ():
        page = append.pages[0] if _is_small(append.pages) else None
        work.messages.append(Wake(position=projection.position, actors=step.woken, page=page))
    return work


def _save_state(run: ServedRun, projection: Projection, work: Commit, append: Append) -> None:
    """Now and then, take a snapshot, and a fingerprint of the state for readers to check theirs against."""
    length = projection.runtime.length
    if is_due := length >= (run.header.snapshot_due or snapshots.events_until_next(0)):
        try:
            append.snapshot = snapshots.save(projection, code_hash(run.spec))
            work.fields["snapshot_due"] = length + snapshots.events_until_next(len(append.snapshot))
        except Unsupported as error:
            work.fields["snapshot_due"] = 2 * length  # The state may yet lose that part.
            work.fields |= headers.warning_fields(
                "snapshots",
                f"The run takes no snapshots, because its state holds {error}. Nothing is lost, but a resume "
                "must fold the whole log.",
            )
    is_early = length < snapshots.events_until_next(0) and length >= 4 * run.header.state_length
    if run.spec.world and (is_due or is_early or projection.is_over):
        work.fields |= {"state_length": length, "state_fingerprint": projection.fingerprint()}


def _failed_tools(projection: Projection) -> dict[str, object]:
    runtime = projection.runtime
    if 2 * runtime.tool_failures <= runtime.tool_calls:
        return {}
    counts = f"{runtime.tool_failures:,} of the run's {runtime.tool_calls:,} tool calls failed"
    return headers.warning_fields("tools", f"{counts}. The last was {runtime.last_tool_failure}")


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
