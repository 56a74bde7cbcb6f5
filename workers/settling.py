"""A person's answer to the hold on a call.

The hold's id names the attempt that its answer becomes, so of two answers only the first is recorded,
and an answer that gives a result loses to a late result that is there already.
"""

import time
from typing import Any, Literal

from bus import evidence, runs
from bus.commit import Commit, commit
from bus.store import Store
from contracts import ids
from contracts.envelopes import APPROVED, RETRY, Attempted, Called, Returned, attempt_key, record_key
from contracts.errors import InvalidInput
from contracts.holds import Hold, call_of

Answer = Literal["approved", "denied", "done", "failed", "retry"]

_PERSON = "person"
_RESULTS: dict[str, tuple[Literal["ok", "rejected", "failed"], str | None, str]] = {
    "denied": ("rejected", "denied", "A person denied this call."),
    "done": ("ok", None, ""),
    "failed": ("failed", "resolved_as_failed", "A person found that this call did not take effect."),
}


def settle(store: Store, hold_id: str, answer: Answer, value: Any = None) -> None:
    """Giving the same answer again changes nothing."""
    uid = ids.uid_of(hold_id)
    hold = next((hold for hold in runs.holds(store, uid) if hold.id == hold_id), None)
    if hold:
        _require_fitting(hold, answer, value)
        if hold.tool is None:
            runs.release_hold(store, hold)
            return
    request_id, number = call_of(hold_id)
    keys = (
        record_key(Called, request_id),
        attempt_key("tools", number, request_id),
        record_key(Returned, request_id),
    )
    called = evidence.find(store, uid, keys).get(keys[0])
    if hold and isinstance(called, Called) and _record(store, called, number, answer, value):
        return
    found = evidence.find(store, uid, keys)
    first = found.get(keys[1])
    if isinstance(first, Attempted) and first.token == _PERSON:
        if first.verdict != answer:
            raise InvalidInput("already_settled", f"{hold_id} was already settled as {first.verdict}.")
    elif keys[2] in found:
        raise InvalidInput(
            "already_settled", f"This call has a result already. See: hortus trace {request_id}"
        )
    else:
        raise unknown_hold(hold_id)


def unknown_hold(hold_id: str) -> InvalidInput:
    return InvalidInput("unknown_hold", f"There is no hold {hold_id}. `hortus status` lists them.")


def _record(store: Store, called: Called, number: int, answer: Answer, value: Any) -> bool:
    turn, at = called.turn, round(time.time(), 4)
    verdict = Attempted(turn=turn, queue="tools", number=number, token=_PERSON, verdict=answer, at=at)
    work = Commit([verdict], released=[turn.request_id], stands_on=turn.position)
    if answer in (APPROVED, RETRY):
        work.repeats.append(called)
    else:
        status, code, detail = _RESULTS[answer]
        work.messages.append(
            Returned(turn=turn, call=called.call, status=status, code=code, detail=detail, value=value, at=at)
        )
    return commit(store, ids.uid_of(turn.request_id), work, "tools").outcome == "ok"


def _require_fitting(hold: Hold, answer: Answer, value: Any) -> None:
    if (hold.kind == "approval") != (answer in ("approved", "denied")):
        verbs = "approve or deny" if hold.kind == "approval" else "resolve"
        raise InvalidInput("invalid_answer", f"{hold.id} is of the kind {hold.kind}. Answer it with {verbs}.")
    if hold.tool is None and (value is not None or (hold.stops_run and answer != RETRY)):
        raise InvalidInput(
            "invalid_answer",
            "This hold has no result for a person to give. Mend its cause and resume the run, or cancel it.",
        )
