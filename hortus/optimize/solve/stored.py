"""What a solve stores in its run's spec."""

import struct
from hashlib import sha256
from typing import Any, ClassVar, NamedTuple

from contracts.encoding import Strict, encode
from hortus.optimize.solve import history
from hortus.optimize.solve.formulation import Call, Formulation, X
from hortus.runs.driver import Driver


class Datum(Strict, frozen=True, array_like=True):
    """An evaluation that was made elsewhere. `origin` is its request_id, or the place in a file."""

    evaluator: str
    x: X
    value: Any
    origin: str
    gradient: Any = None


class Reusable(NamedTuple):
    """What a solve can use of an earlier solve or a file. `remarks` tell the user what it cannot."""

    data: list[Datum]
    remarks: list[str]


class SolveSettings(Driver, frozen=True, kw_only=True):
    """The problem, and how it is searched.

    fingerprints: a hash of each evaluator's code and values, and its function, by its id.
    generation: how many times the user has asked for failed points to be retried.
    earlier: the uids of the solves whose evaluations are reused. Release 0.1.0 stored one, or none.
    data: the evaluations that were read from files.
    """

    kind: ClassVar[str] = "solve"

    problem: Formulation
    fingerprints: dict[str, str]
    scipy_version: str
    jobs: int = 1
    max_evals: int | None = None
    generation: int = 0
    earlier: tuple[str, ...] | str | None = None
    budget: int | None = None
    data: tuple[Datum, ...] = ()
    keeps_files: bool = False

    @property
    def earlier_uids(self) -> tuple[str, ...]:
        return (self.earlier,) if isinstance(self.earlier, str) else self.earlier or ()

    def key(self, call: Call) -> str:
        """Returns a key that depends only on the code, the point and the arguments, so it is the same in every run."""
        code, bits = self.fingerprints[call.evaluator].encode(), struct.pack(f"<{len(call.x)}d", *call.x)
        named = self.problem.arguments(call)
        return "p" + sha256(code + bits + (encode(named) if named else b"")).hexdigest()[:24]

    def arguments_key(self, call: Call) -> tuple[str, bytes]:
        """Returns a key that is the same at all points that give the function the same arguments."""
        return call.evaluator, encode(self.problem.arguments(call) or call.x)

    @property
    def outcome_key(self) -> str:
        """A solve has an outcome for each budget that it has been given."""
        return history.in_generation(f"outcome{self.budget or ''}", self.generation)
