"""The driver of a solve. On each resume the search starts again, and known points are answered from the records."""

from collections.abc import Iterable, Mapping, Sequence
from importlib.metadata import version
from typing import Any, Self

from msgspec.structs import replace

from contracts.errors import InvalidInput, alternatives
from hortus.optimize.solve import history
from hortus.optimize.solve.answers import Answers
from hortus.optimize.solve.formulation import Call, Outcome, Result
from hortus.optimize.solve.solution import progress_text, solution
from hortus.optimize.solve.stored import SolveSettings
from hortus.runs.driver import DriverContext, Report
from hortus.runs.handle import Handle

MAX_JOBS = 256

_MAX_COUNTS = {"max_evals": 2**63 - 1, "jobs": MAX_JOBS}


class Solve(SolveSettings, frozen=True):
    def drive(self, context: DriverContext) -> None:
        from hortus.optimize.solve.strategies import Landscape, MissingOutput, search

        def evaluate(calls: Sequence[Call]) -> list[Result]:
            context.watcher.status(progress_text(context.run.name, len(answers.points), landscape.best))
            return answers(calls)

        began = {"generation": self.generation, "seed": self.problem.seed, "scipy": version("scipy")}
        context.note(history.in_generation("search", self.generation), "search", began)
        answers, landscape = Answers(self, context), Landscape(self.problem, evaluate)
        try:
            context.note(self.outcome_key, "outcome", search(landscape))
        except MissingOutput as mistake:  # Resuming cannot fix this, so the run ends here.
            context.note(self.outcome_key, "outcome", Outcome(success=False, message=str(mistake)))
            context.finish()
            raise

    def with_settings(self, settings: Mapping[str, str], run: Handle) -> Self:
        if unknown := [key for key in settings if key not in (*_MAX_COUNTS, "retry_failed")]:
            raise InvalidInput(
                "unknown_key",
                f"{unknown[0]} cannot be changed when a solve is resumed. {alternatives(unknown[0], _MAX_COUNTS)} "
                "To change the problem, solve it anew and reuse these points with --from.",
            )
        solve = self
        if "jobs" in settings:
            solve = replace(solve, jobs=checked_count("jobs", settings["jobs"]))
        if (cap := settings.get("max_evals")) is not None:
            max_evals = None if cap.lower() == "none" else checked_count("max_evals", cap)
            solve = replace(solve, max_evals=max_evals)
        if settings.get("retry_failed", "").lower() == "true":
            recorded = history.results_by_key(run.store, run.uid).values()
            if any(each.result.failure for each in recorded):
                return replace(solve, generation=self.generation + 1)
        return solve

    def report(self, run: Handle) -> Report:
        found = solution(self, run)
        fields = {name: value for name, value in vars(found).items() if name not in ("run", "status")}
        settings = {"method": self.problem.method, "seed": self.problem.seed, "scipy": self.scipy_version}
        return Report(fields | settings, str(found), found.success)

    def points(self, run: Handle) -> Iterable[tuple[Any, ...]]:
        return history.point_rows(run.store, run.uid)


def checked_count(key: str, given: object) -> int:
    digits = str(given).replace("_", "")
    if not (digits.isdecimal() and len(digits) < 20 and 1 <= int(digits) <= _MAX_COUNTS[key]):
        limit = f" to {MAX_JOBS}" if key == "jobs" else " up"
        raise InvalidInput("bad_argument", f"{key} is a whole number from 1{limit}, not {given!s:.40}.")
    return int(digits)
