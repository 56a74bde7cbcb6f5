"""A solve as a driven run. Each resume searches again from the start, and is answered from the records."""

from collections.abc import Mapping, Sequence
from importlib.metadata import version
from typing import TYPE_CHECKING, ClassVar

from msgspec.structs import replace

from contracts.encoding import Strict
from contracts.errors import InvalidInput, alternatives
from hortus.driving import Report, Session
from hortus.optimize.solving import history, reporting
from hortus.optimize.solving.answering import Answers
from hortus.optimize.solving.formulation import Call, Formulation, Outcome, Result

if TYPE_CHECKING:
    from hortus.handle import Handle

MAX_JOBS = 256

_COUNTS = {"max_evals": 2**63 - 1, "jobs": MAX_JOBS}
_SWITCHES = ("retry_failed", "accept_code")  # A solve keeps its code, so the second changes nothing.


class Solve(Strict, frozen=True, kw_only=True):
    """Stored specs name this class by its import path, so it cannot move.

    fingerprints: each evaluator's source hash and function, by its id.
    generation: how many times a person has asked for failed points to be retried.
    earlier: the uid of a solve whose points are reused.
    """

    kind: ClassVar[str] = "solve"
    roles: ClassVar[tuple[str, ...]] = ("executor",)

    problem: Formulation
    fingerprints: dict[str, str]
    scipy_version: str
    jobs: int = 1
    max_evals: int | None = None
    generation: int = 0
    earlier: str | None = None

    def key(self, call: Call) -> str:
        return history.point_key(self.fingerprints[call.evaluator], call.x)

    @property
    def outcome_key(self) -> str:
        return history.in_generation("outcome", self.generation)

    def drive(self, session: Session) -> None:
        from hortus.optimize.solving.strategies import Landscape, Misread, search

        def evaluate(calls: Sequence[Call]) -> list[Result]:
            session.watcher.status(reporting.progress(session.run.name, len(answers.points), landscape.best))
            return answers(calls)

        began = {"generation": self.generation, "seed": self.problem.seed, "scipy": version("scipy")}
        session.note(history.in_generation("search", self.generation), "search", began)
        answers, landscape = Answers(self, session), Landscape(self.problem, evaluate)
        try:
            session.note(self.outcome_key, "outcome", search(landscape))
        except Misread as mistake:  # No resume could mend it, so the run ends here.
            session.note(self.outcome_key, "outcome", Outcome(success=False, message=str(mistake)))
            session.finish()
            raise

    def changed(self, settings: Mapping[str, str], run: "Handle") -> "Solve":
        if unknown := [key for key in settings if key not in (*_COUNTS, *_SWITCHES)]:
            raise InvalidInput(
                "unknown_key",
                f"{unknown[0]} cannot be changed when a solve is resumed. {alternatives(unknown[0], _COUNTS)} "
                "To change the problem, solve it anew and reuse these points with --from.",
            )
        solve = self
        if "jobs" in settings:
            solve = replace(solve, jobs=checked_count("jobs", settings["jobs"]))
        if (cap := settings.get("max_evals")) is not None:
            solve = replace(
                solve, max_evals=None if cap.lower() == "none" else checked_count("max_evals", cap)
            )
        if settings.get("retry_failed", "").lower() == "true" and any(
            each.result.failure for each in history.standing(run.store, run.uid).values()
        ):
            return replace(solve, generation=self.generation + 1)
        return solve

    def report(self, run: "Handle") -> Report:
        return reporting.report(self, run)


def checked_count(key: str, given: object) -> int:
    digits = str(given).replace("_", "")
    if not (digits.isdecimal() and len(digits) < 20 and 1 <= int(digits) <= _COUNTS[key]):
        limit = f" to {MAX_JOBS}" if key == "jobs" else " up"
        raise InvalidInput("bad_argument", f"{key} is a whole number from 1{limit}, not {given!s:.40}.")
    return int(digits)
