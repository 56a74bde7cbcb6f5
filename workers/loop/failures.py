"""What each error leads to. An error that cannot be retried ends in a hold that says why."""

import traceback
from collections.abc import Iterable, Sequence
from traceback import FrameSummary

from msgspec.structs import replace

from bus.commit_plan import Commit
from bus.connection.store import Stuck
from bus.queue.consumer import Entry
from bus.storage.headers import Header
from contracts.encoding import MAX_PAYLOAD_BYTES
from contracts.errors import (
    SEGMENT_ERRORS,
    DatabaseError,
    HortusError,
    InternalBug,
    InvalidInput,
    ModelRefused,
    ModelTimeout,
    NetworkFailure,
    Unreachable,
)
from contracts.holds import PASSABLE, Hold, HoldKind, hold_id
from contracts.records import Queue
from workers.redaction import redacted, stored_text
from workers.usercode.origins import is_runtime, is_users, where

RETRIED = (ModelTimeout, NetworkFailure)


def failed(run: Header, error: BaseException, request_id: str | None = None) -> Commit:
    """Hold the run because of `error`. The entries can be deleted, since a resume finds their work again."""
    if isinstance(error, Stuck):
        return stuck(run.uid, "read from the server", error)
    if isinstance(error, DatabaseError) and error.code not in SEGMENT_ERRORS:
        if error.code != "store_damaged":
            raise error
        return Commit(fields={"failure": error.message}, ends_as="failed", stands_on=run.position)
    known = classified(error)
    kind: HoldKind = "dead_letter"
    if isinstance(error, (*RETRIED, ModelRefused)) and not isinstance(error, Unreachable):
        kind = "model"
    elif known.code == "code_changed":
        kind = "code_changed"
    frames = traceback.extract_tb(error.__traceback__)
    users = [frame for frame in frames if is_users(frame.filename)]
    # Without the error's text, which may differ for each of a thousand agents that meet one bug.
    cause = f"{known.code} {type(error)} {users and (users[-1].filename, users[-1].lineno)}"
    hold = Hold(
        id=hold_id(run.uid, f"{cause} {request_id}" if known.code in PASSABLE else cause),
        kind=kind,
        error_class=known.error_class,
        code=str(known.code),
        message=stored_text(where(error) if users or known is not error else str(error)),
        request_id=request_id,
        traceback=stored_text(_traceback(error) if users or known is not error else ""),
    )
    return Commit(holds=[hold])


def stuck(uid: str, doing: str, error: Stuck) -> Commit:
    hold = Hold(
        id=hold_id(uid, error.code),
        kind="dead_letter",
        error_class=error.error_class,
        code=error.code,
        message=stored_text(f"A worker cannot {doing}. {error}"),
    )
    return Commit(holds=[hold])


def dead_letter(
    uid: str, queue: Queue, entry: Entry, error: HortusError, *, stops_run: bool, trace: str = ""
) -> Hold:
    """Set aside an entry that no worker can handle, with its bytes."""
    letter = redacted(entry.body[:MAX_PAYLOAD_BYTES].decode("latin-1")).encode("latin-1")
    return Hold(
        id=hold_id(uid, error.code if stops_run else f"{queue} {entry.id.decode()}"),
        kind="dead_letter",
        error_class=error.error_class,
        code=error.code,
        message=stored_text(str(error)),
        stops_run=stops_run,
        request_id=entry.request.decode(errors="replace") or None,
        traceback=stored_text(trace),
        letter=letter,
    )


def unreadable(uid: str, queue: Queue, entry: Entry, error: InvalidInput) -> Hold:
    # A message from a newer Hortus is real work, so the run must not go on without it.
    return dead_letter(uid, queue, entry, error, stops_run=error.code == "schema_too_new")


def blocked(run: Header, request_id: str | None, problem: str, stack: Iterable[FrameSummary]) -> Hold:
    frames = [frame for frame in stack if not is_runtime(frame.filename)]
    places = [f"{frame.filename}, line {frame.lineno}: " for frame in frames if is_users(frame.filename)]
    error, users = (
        InternalBug("call_blocked", "".join([*places[-1:], problem])),
        traceback.format_list(frames),
    )
    return replace(failed(run, error, request_id).holds[0], traceback=stored_text("".join(users)))


def blocking_warning(stack: Sequence[FrameSummary]) -> str | None:
    """None unless the user's own code blocks. An import is slow only once."""
    own = stack[max((place for place, it in enumerate(stack) if it.name == "run_forever"), default=0) :]
    users = [frame for frame in own if is_users(frame.filename)]
    if not users or any(frame.filename.startswith("<frozen importlib") for frame in own):
        return None
    return stored_text(
        f"{users[-1].filename}, line {users[-1].lineno}: this blocks the event loop, so the run's other agents "
        "must wait for it. Use an async call there, or make the function a plain `def`, which gets a thread."
    )


def classified(error: BaseException) -> HortusError:
    return (
        error
        if isinstance(error, HortusError)
        else InternalBug("exception", f"{type(error).__name__}: {error}")
    )


def _traceback(error: BaseException) -> str:
    """The traceback from the user's first frame on, because the frames of the loop explain nothing."""
    first = error.__traceback__
    while first and not is_users(first.tb_frame.f_code.co_filename):
        first = first.tb_next
    return "".join(traceback.format_exception(type(error), error, first or error.__traceback__))
