"""Approving, denying and resolving: a person's answer to a hold.

An answer becomes the call's next attempt, with the hold's id as its token. So of two answers only the first is
recorded, and an answer that gives a result loses to a late result that is already there.
"""

import time
from typing import Any, Literal, cast

from msgspec import UNSET

from bus.commit import commit
from bus.commit_plan import Commit
from bus.connection.store import Store
from bus.storage import evidence, headers
from bus.storage.holds import read_holds, release_hold
from contracts import ids
from contracts.encoding import in_own_order, storable
from contracts.errors import InvalidInput
from contracts.holds import PASSABLE, Hold, call_of
from contracts.records import APPROVED, RETRY, Attempted, Called, Decided, Returned, record_key
from contracts.status import ENDED

Answer = Literal["approved", "denied", "done", "failed", "retry"]

_MOST_LOOKS = 5
_RESULTS: dict[str, tuple[Literal["ok", "rejected", "failed"], str | None, str]] = {
    "denied": ("rejected", "denied", "A person denied this call."),
    "done": ("ok", None, ""),
    "failed": ("failed", "resolved_as_failed", "A person found that this call did not take effect."),
}


def answer_hold(store: Store, uid: str, hold_id: str, answer: Answer, result: Any = None) -> None:
    """`result` is a done call's result, or a note with an approval. The same answer again changes nothing."""
    if not isinstance(hold_id, str) or ids.uid_of(hold_id) != uid:
        raise unknown_hold(f"{hold_id!s:.80}")
    value = in_own_order(result, storable(result, "The result", canonical=True))
    hold = next((hold for hold in read_holds(store, uid) if hold.id == hold_id), None)
    if hold:
        if answer == "failed" and hold.code in PASSABLE and hold.request_id:
            _let_pass(store, uid, hold, hold.request_id)
            return
        _require_fitting(hold, answer, value)
        if hold.tool is None:
            release_hold(store, hold)
            return
        if answer in (APPROVED, RETRY) and headers.require(store, uid).status in ENDED:
            raise InvalidInput(
                "run_ended", "The run has ended, so this call can no longer be made. Deny or resolve it."
            )
    request_id, _ = call_of(hold_id)
    keys = record_key(Called, request_id), record_key(Returned, request_id)
    for _ in range(_MOST_LOOKS):  # A worker or another person may record an attempt in the meantime.
        attempts = evidence.attempts(store, uid, "tools", request_id)
        called, returned = map(evidence.find(store, uid, keys).get, keys)
        if first := next((attempt for attempt in attempts if attempt.token == hold_id), None):
            if first.verdict == answer:
                return
            raise InvalidInput("already_settled", f"{hold_id} was already settled as {first.verdict}.")
        if returned:
            raise InvalidInput(
                "already_settled", f"This call has a result already. See: hortus trace {request_id}"
            )
        is_open = hold in read_holds(store, uid) and isinstance(called, Called)
        if is_open and _record(store, cast(Called, called), hold_id, len(attempts) + 1, answer, value):
            return
    raise unknown_hold(hold_id)


def unknown_hold(hold_id: str) -> InvalidInput:
    return InvalidInput("unknown_hold", f"There is no hold {hold_id}. `hortus status` lists them.")


def _let_pass(store: Store, uid: str, hold: Hold, request_id: str) -> None:
    """The turn gets a record with no Decision. A resume finds it, and asks the model nothing."""
    turn = evidence.attempts(store, uid, "model", request_id)[-1].turn
    why = (
        hold.code if headers.require(store, uid).schema_version > 1 else UNSET
    )  # Format 1 has no such field.
    passed = Decided(turn=turn, decision=None, why_passed=why, at=round(time.time(), 4))
    if commit(store, uid, Commit([passed], released=[hold.subject], stands_on=turn.position)).outcome != "ok":
        raise InvalidInput(
            "already_settled", f"This turn has a result already. See: hortus trace {request_id}"
        )


def _record(store: Store, called: Called, hold_id: str, number: int, answer: Answer, value: Any) -> bool:
    turn, at = called.turn, round(time.time(), 4)
    note = value if answer == APPROVED and value else ""
    verdict = Attempted(
        turn=turn, queue="tools", number=number, token=hold_id, verdict=answer, detail=note, at=at
    )
    work = Commit([verdict], released=[turn.request_id], stands_on=turn.position)
    if answer in (APPROVED, RETRY):
        work.repeats.append(called)
    else:
        status, code, detail = _RESULTS[answer]
        work.messages.append(
            Returned(turn=turn, call=called.call, status=status, code=code, detail=detail, value=value, at=at)
        )
    return commit(store, ids.uid_of(turn.request_id), work).outcome == "ok"


def _require_fitting(hold: Hold, answer: Answer, value: Any) -> None:
    if (hold.kind == "approval") != (answer in ("approved", "denied")):
        verbs = "approve or deny" if hold.kind == "approval" else "resolve"
        raise InvalidInput("invalid_answer", f"{hold.id} is of the kind {hold.kind}. Answer it with {verbs}.")
    if hold.tool is None and (value is not None or (hold.stops_run and answer != RETRY)):
        raise InvalidInput(
            "invalid_answer",
            "This hold has no result for a person to give. Mend its cause and resume the run, or cancel it.",
        )
