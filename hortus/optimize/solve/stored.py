"""What a solve stores in its run's spec."""

import struct
from hashlib import sha256
from typing import ClassVar

from hortus.optimize.solve import history
from hortus.optimize.solve.formulation import Call, Formulation
from hortus.runs.driver import Driver


class SolveSettings(Driver, frozen=True, kw_only=True):
    """The problem, and how it is searched.

    fingerprints: a hash of each evaluator's code and values, and its function, by its id.
    generation: how many times the user has asked for failed points to be retried.
    earlier: the uid of a solve whose points are reused.
    """

    kind: ClassVar[str] = "solve"

    problem: Formulation
    fingerprints: dict[str, str]
    scipy_version: str
    jobs: int = 1
    max_evals: int | None = None
    generation: int = 0
    earlier: str | None = None

    def key(self, call: Call) -> str:
        """Returns a key that depends only on the code and the exact bits of x, so it is the same in every run."""
        code, bits = self.fingerprints[call.evaluator].encode(), struct.pack(f"<{len(call.x)}d", *call.x)
        return "p" + sha256(code + bits).hexdigest()[:24]

    @property
    def outcome_key(self) -> str:
        return history.in_generation("outcome", self.generation)
