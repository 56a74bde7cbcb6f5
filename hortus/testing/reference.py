"""Computes the expected states for an audit, by folding the log and calling no other method of the world."""

from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import msgspec

from contracts.value_types import Unsupported
from contracts.values import Canonical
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
    """State fingerprints by log length, the `fault` that ended the fold, and a `snapshot` if the end has one."""

    fingerprints: dict[int, str] = field(default_factory=dict)
    fault: Finding | None = None
    snapshot: bytes = b""


def build(recording: Recording, rules: Rules, focus: range) -> Reference:
    """Folds the recording. The lengths in `focus` are checked closely, even beyond the allowance."""
    projection, allowance = recording.projection(rules), Allowance()
    reference = Reference({recording.start: projection.fingerprint()})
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
            allowance.spend(len(packed(projection.state)))
            reference.fingerprints[length] = projection.fingerprint()
            sound_until = length
    with suppress(Unsupported):
        reference.snapshot = snapshots.save(projection, "")
    return reference


def packed(state: Any) -> bytes:
    """Encodes any state quickly, to show whether it changes within one process."""
    with suppress(TypeError, ValueError, OverflowError, RecursionError):
        return msgspec.msgpack.encode(state, enc_hook=Canonical().encode)
    with suppress(Unsupported):
        return Canonical().encode(state)
    return b""
