"""A person's answer to a hold: approving, denying, resolving, or deciding for an agent.

An answer about a call becomes its next attempt, with the hold's id as its token. So of two answers only the first
is recorded, and an answer that gives a result loses to a late result that is already there.
"""

import time
from typing import Any, Literal, cast

import msgspec
from msgspec import UNSET
from msgspec.structs import replace

from bus.commit import commit
from bus.commit_plan import Commit
from bus.connection.store import Store
from bus.storage import evidence, headers
from bus.storage.holds import read_holds, release_hold
from bus.storage.specs import read_spec
from contracts import ids
from contracts.encoding import encode, in_own_order, sorted_json, storable
from contracts.errors import InvalidInput, alternatives
from contracts.holds import ABOUT_A_STEP, PASSABLE, Hold, call_of
from contracts.messages import Decision, Observation
from contracts.records import (
    APPROVED,
    DONE,
    RETRY,
    Attempted,
    Called,
    Decided,
    Observed,
    Record,
    Returned,
    next_number,
    record_key,
)
from contracts.status import ENDED
from workers.engine.observe import completed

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
            _let_pass(store, uid, hold, ids.turn_of(hold.request_id))
            return
        _require_fitting(hold, answer, value)
        if hold.code in ABOUT_A_STEP and hold.request_id:
            _tell_turn(store, uid, hold, hold.request_id, answer)
            return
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
            _require_same(first, returned, answer, value)
            return
        if returned:
            raise InvalidInput(
                "already_settled", f"This call has a result already. See: hortus trace {request_id}"
            )
        is_open = hold in read_holds(store, uid) and isinstance(called, Called)
        if is_open:  # The next look shows whose answer went in.
            _record(store, cast(Called, called), hold_id, next_number(attempts), answer, value)
    raise unknown_hold(hold_id)


def answer_input(store: Store, uid: str, hold_id: str, decision: Decision) -> None:
    """A person's Decision for the agent that they play. The same answer again changes nothing."""
    if not isinstance(hold_id, str) or ids.uid_of(hold_id) != uid:
        raise unknown_hold(f"{hold_id!s:.80}")
    hold = next((hold for hold in read_holds(store, uid) if hold.id == hold_id), None)
    if hold and hold.kind != "input":
        raise _other_kind(hold)
    request_id, _ = call_of(hold_id)
    keys = record_key(Observed, request_id), record_key(Decided, request_id)
    observed, decided = map(evidence.find(store, uid, keys).get, keys)
    if not (isinstance(observed, Observed) and (hold or decided)):
        raise unknown_hold(hold_id)
    spec = read_spec(store, uid, observed.generation)
    decision = _checked(decision, completed(observed.observation, spec, observed.withheld or ()))
    if isinstance(decided, Decided) and decided.decision == decision:
        return
    if decided or not hold:
        raise _already_decided(request_id)
    if headers.require(store, uid).status in ENDED:
        raise InvalidInput("run_ended", "The run has ended, so this turn can no longer be taken.")
    _settle_turn(store, hold, Decided(turn=observed.turn, decision=decision))


def answers_for(hold: Hold) -> list[Answer]:
    """The answers to offer a person. A turn that waits for input takes a Decision instead."""
    if hold.kind in ("approval", "input"):
        return ["approved", "denied"] if hold.kind == "approval" else []
    if hold.code == "tool_step_changed":
        return ["done", "retry"]
    if hold.code in PASSABLE:
        return ["failed", "retry"]
    if hold.tool:
        return ["done", "failed", "retry"]
    return ["retry"] if hold.stops_run else ["failed", "retry"]


def unknown_hold(hold_id: str) -> InvalidInput:
    return InvalidInput("unknown_hold", f"There is no hold {hold_id}. `hortus status` lists them.")


def _let_pass(store: Store, uid: str, hold: Hold, request_id: str) -> None:
    """The turn gets a record with no Decision. A resume finds it, and asks the model nothing."""
    turn = evidence.attempts(store, uid, "model", request_id)[-1].turn
    is_format_1 = headers.require(store, uid).schema_version == 1
    _settle_turn(
        store, hold, Decided(turn=turn, decision=None, why_passed=UNSET if is_format_1 else hold.code)
    )


def _tell_turn(store: Store, uid: str, hold: Hold, step_id: str, answer: Answer) -> None:
    """The turn reads this record when it starts again from the top."""
    attempts = evidence.attempts(store, uid, "model", request_id := ids.turn_of(step_id))
    asked = next(it for it in attempts if it.step and ids.step_id(request_id, it.step.key) == step_id)
    told = replace(
        asked, number=next_number(attempts), token=hold.id, verdict=answer, code=hold.code, duration_ms=0
    )
    _settle_turn(store, hold, told)


def _settle_turn(store: Store, hold: Hold, record: Decided | Attempted) -> None:
    turn, stamped = record.turn, replace(record, at=round(time.time(), 4))
    work = Commit([stamped], released=[hold.subject], stands_on=turn.position)
    if commit(store, ids.uid_of(hold.id), work).outcome != "ok":
        raise _already_decided(turn.request_id)


def _already_decided(request_id: str) -> InvalidInput:
    return InvalidInput("already_settled", f"This turn has a result already. See: hortus trace {request_id}")


def _require_same(first: Attempted, returned: Record | None, answer: Answer, value: Any) -> None:
    """Results are compared as JSON, since Python takes 1 and true for equal."""
    settled = f"{first.token} was already settled as {first.verdict}"
    if first.verdict != answer:
        raise InvalidInput("already_settled", f"{settled}.")
    if answer == DONE and isinstance(returned, Returned):
        recorded, given = (sorted_json(encode(each)).decode() for each in (returned.value, value))
        if recorded != given:
            raise InvalidInput("already_settled", f"{settled}, with another result: {recorded:.200}")


def _record(store: Store, called: Called, hold_id: str, number: int, answer: Answer, value: Any) -> None:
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
        result = Returned(turn=turn, call=called.call, status=status, code=code, detail=detail, value=value)
        work.messages.append(replace(result, kept=called.kept, at=at))
    commit(store, ids.uid_of(turn.request_id), work)


def _checked(decision: Decision, observation: Observation) -> Decision:
    """A slip of the finger must not cost a person their turn, so it is refused here and not by the executor."""
    from workers.model import arguments

    if not isinstance(decision, Decision):
        raise InvalidInput("invalid_answer", f"The answer must be a hortus.Decision, not {decision!r:.60}.")
    try:
        decision = msgspec.json.decode(storable(decision, "The answer"), type=Decision)
    except msgspec.ValidationError as error:
        raise InvalidInput("invalid_answer", f"This is no valid Decision: {error}.") from None
    tools = {tool.name: tool for tool in observation.tools}
    if (tool := tools.get(decision.action)) is None:
        hint = alternatives(decision.action, tools)
        raise InvalidInput(
            "unknown_action", f"{observation.actor_id} has no action {decision.action:.60} now. {hint}"
        )
    given = arguments.fitted(decision.arguments, tool)
    if faults := arguments.faults(given, tool):
        raise InvalidInput("invalid_arguments", f"The arguments do not fit {tool.name}. {faults}")
    return replace(decision, arguments=given)


def _other_kind(hold: Hold) -> InvalidInput:
    verbs = {"approval": "approve or deny", "input": "answer"}.get(hold.kind, "resolve")
    return InvalidInput("invalid_answer", f"{hold.id} is of the kind {hold.kind}. Answer it with {verbs}.")


def _require_fitting(hold: Hold, answer: Answer, value: Any) -> None:
    if hold.kind == "input" or (hold.kind == "approval") != (answer in ("approved", "denied")):
        raise _other_kind(hold)
    if hold.code == "tool_step_changed":
        if answer == "failed" or value is not None:
            raise InvalidInput(
                "invalid_answer",
                "Resolve it as done, with no result, if the earlier call stands for this one. Resolve it with "
                "retry if this is another call, which is to be made too.",
            )
    elif hold.tool is None and (value is not None or (hold.stops_run and answer != RETRY)):
        raise InvalidInput(
            "invalid_answer",
            "This hold has no result for a person to give. Mend its cause and resume the run, or cancel it.",
        )
