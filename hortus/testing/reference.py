"""Computes the expected states for an audit, by folding the log and calling no other method of the world."""

from dataclasses import dataclass, field
from hashlib import blake2b
from typing import Any

import msgspec

from contracts.errors import InvalidInput
from hortus.testing.findings import Finding
from hortus.testing.recording import Recording
from workers.engine import snapshots
from workers.engine.rules import Rules
from workers.usercode.origins import where

CHECKS_IN_FOCUS = 64


class Allowance:
    """Rations checks whose cost grows with the state, so that an audit's time stays proportional to the run's.

    A short run with a small state is checked at every step.
    """

    def __init__(self) -> None:
        self._bytes = 1_000_000

    def permits(self) -> bool:
        self._bytes += 100
        return self._bytes > 0

    def spend(self, state_bytes: int) -> None:
        self._bytes -= state_bytes + 2_000


@dataclass
class Reference:
    """State fingerprints by log length, and either the `fault` that ended the fold or a `snapshot` of its end."""

    fingerprints: dict[int, bytes] = field(default_factory=dict)
    fault: Finding | None = None
    snapshot: bytes = b""


def build(recording: Recording, rules: Rules, focus: range) -> Reference:
    """Folds the recording. The lengths in `focus` are checked closely, even beyond the allowance."""
    projection, allowance = recording.projection(rules), Allowance()
    reference = Reference({recording.start: fingerprint(projection.state, rules)})
    closely = {*focus[:: len(focus) // CHECKS_IN_FOCUS + 1], *focus[-1:], recording.end}
    sound_until = recording.start
    for length, event in enumerate(recording.events, recording.start + 1):
        try:
            projection.apply(event)
        except Exception as error:
            symptom = f"failed when the log was folded again: {where(error)}"
            reference.fault = Finding("memory", "evolve", symptom, length, sound_until)
            return reference
        if allowance.permits() or length in closely:
            try:
                allowance.spend(len(rules.dump_state(projection.state, "evolve")))
            except InvalidInput as error:
                symptom = error.message.removeprefix(f"{rules.place('evolve')} ")
                reference.fault = Finding("snapshot", "evolve", symptom, length, sound_until)
                return reference
            reference.fingerprints[length] = fingerprint(projection.state, rules)
            sound_until = length
    reference.snapshot = snapshots.save(projection, "")
    return reference


def packed(state: Any) -> bytes:
    """Encodes any state as bytes, even one that could not be decoded again."""
    return msgspec.msgpack.encode(state, enc_hook=repr)


def fingerprint(state: Any, rules: Rules) -> bytes:
    """Hashes a state so that equal states match, ignoring dict order and 1 versus 1.0 in a float field."""
    data = packed(state)
    try:
        data = packed(thawed := rules.load_state(data))
        data = msgspec.msgpack.encode(thawed, order="deterministic")
    except (TypeError, msgspec.DecodeError):  # msgspec sorts only keys that are text.
        pass
    return blake2b(data, digest_size=16).digest()
