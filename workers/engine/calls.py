"""From a Decision to its ToolCall. Nothing else goes into that, so it can be done again at any time."""

from typing import Literal

from contracts.log import PASSED
from contracts.messages import Decision, ToolCall
from contracts.records import Called, Decided
from contracts.stored_spec import StoredSpec


def call_for(decided: Decided, spec: StoredSpec) -> Called:
    why = {"code": decided.why_passed} if decided.why_passed else {}
    turn, decision = decided.turn, decided.decision or Decision(action=PASSED, arguments=why)
    call = ToolCall(
        request_id=turn.request_id,
        actor_id=turn.actor_id,
        tick=turn.tick,
        world_revision=turn.world_revision,
        action=decision.action,
        arguments=decision.arguments,
    )
    if decided.decision is None:
        return Called(turn=turn, call=call, route="pass", at=decided.at)
    route: Literal["outside", "world"] = "outside" if call.action in spec.outside else "world"
    return Called(turn=turn, call=call, route=route, kept=decided.kept, at=decided.at)
