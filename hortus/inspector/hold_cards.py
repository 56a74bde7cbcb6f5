"""What the card of a hold shows: who asks and why, and which answers fit."""

from typing import Any

from msgspec import Struct
from msgspec.structs import asdict

from bus.connection.store import Store
from bus.storage.headers import Header
from contracts.errors import HortusError
from contracts.holds import Hold
from contracts.messages import Decision
from hortus.analysis.steps import TurnStep
from hortus.analysis.trace import trace
from hortus.inspector import turns
from hortus.runs.holds import answers_for


class Asker(Struct, frozen=True):
    """A call in mid-turn comes before any `decision`, so the model's `last_reply` before it must tell why."""

    actor_id: str
    tick: int
    decision: Decision | None
    last_reply: TurnStep | None
    messages: list[turns.Received]


def card(store: Store, run: Header, hold: Hold) -> dict[str, Any]:
    return asdict(hold) | {
        "run": run.name,
        "letter": hold.letter.decode(errors="replace"),
        "observation": hold.observation or None,
        "answers": answers_for(hold),
        "asker": _asker(store, run, hold),
    }


def _asker(store: Store, run: Header, hold: Hold) -> Asker | None:
    """None for a hold that concerns no agent's turn."""
    try:
        found = trace(store, run, hold.request_id or "")
    except HortusError:  # The hold can still be answered if its turn cannot be read.
        return None
    if (seen := found.observation) is None:
        return None
    steps = list(found.steps)
    call = ("tool", hold.tool, hold.arguments)
    calls = [place for place, step in enumerate(steps) if (step.kind, step.name, step.input) == call]
    before = steps[: calls[-1]] if calls else steps
    replies = [step for step in before if step.kind in ("ask", "http") and step.output is not None]
    (messages,) = turns.received(store, run, [seen.messages])
    return Asker(seen.actor_id, seen.tick, found.decision, replies[-1] if replies else None, messages)
