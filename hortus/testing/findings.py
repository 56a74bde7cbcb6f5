"""The faults that an audit can find, and their error messages."""

from typing import Literal

from msgspec import Struct

from hortus.testing.recording import Recording
from workers.engine.rules import Rules

Cause = Literal["clock", "chance", "memory", "set_order", "mutation", "snapshot"]

_ADVICE: dict[Cause, tuple[str, str]] = {
    "clock": ("It reads a clock.", "Use context.tick, or bring the time in with run.inject."),
    "chance": (
        "It draws from a random source that the run's seed does not decide.",
        "Draw from context.rng in initial, act or end_tick, and put the outcome in the state or an event.",
    ),
    "memory": (
        "It depends on something outside the state, such as a counter in a module or a class, or a file.",
        "Keep that in the state, and change it in evolve.",
    ),
    "set_order": (
        "It depends on the order of a set or on hash(), which differ from one process to the next.",
        "Go through sorted(the_set), and use hashlib in place of hash().",
    ),
    "mutation": (
        "It assigns to the state, or sorts, shuffles or pops a part of it.",
        "Work on a copy. To change the state, return an event and apply it in evolve.",
    ),
    "snapshot": (
        "The state behaves differently after a snapshot, which may put a set in another order, and copies "
        "whatever the state shares with a module or with the world.",
        "Go through sorted(the_set), and copy such an object before you put it in the state.",
    ),
}


class NotDeterministic(AssertionError):
    """A world behaves differently when given the same inputs, so its runs could not be resumed or replayed."""


class Finding(Struct, frozen=True):
    """A fault: the world's `method` showed `symptom` while producing the event that brought the log to `length`.

    sound_until: the last length at which the state was checked and correct. The fault may lie anywhere after.
    clue: the call that reveals the cause, and its line.
    fingerprint: that of the wrong state, so that two replays which go wrong in different ways differ.
    """

    cause: Cause
    method: str
    symptom: str
    length: int
    sound_until: int
    clue: str = ""
    fingerprint: str = ""

    def message(self, recording: Recording, rules: Rules) -> str:
        cause, remedy = _ADVICE[self.cause]
        place = "before its first event"
        if self.length > recording.start:
            event = recording.events[self.length - recording.start - 1]
            place = f"at event {self.length} (tick {event.tick}, actor {event.actor_id}, {event.kind})"
        fault = f"{rules.name} is not deterministic {place}.\n{rules.place(self.method)} {self.symptom}"
        return f"{fault}\nLikely cause: {cause} {self.clue}".rstrip() + f"\nRemedy: {remedy}"


class Found(Exception):
    """Ends a replay at its first finding."""

    def __init__(self, finding: Finding) -> None:
        self.finding = finding
