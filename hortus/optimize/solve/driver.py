"""The driver of a solve. On each resume the search starts again, and known points are answered from the records."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from importlib.metadata import version
from shlex import quote
from typing import Self

from msgspec.structs import replace

from contracts.errors import InvalidInput, alternatives
from hortus.console.output import command_line
from hortus.optimize.solve import earlier_solves, history, tables
from hortus.optimize.solve.answers import Answers, LeftItsPath
from hortus.optimize.solve.formulation import SAMPLE, SURROGATE, Call, Outcome, Result
from hortus.optimize.solve.points import Points
from hortus.optimize.solve.solution import progress_text, solution
from hortus.optimize.solve.stored import SolveSettings
from hortus.runs.driver import DriverContext, Report, Table
from hortus.runs.handle import Handle
from hortus.runs.remove import remove
from hortus.runs.server import Server

MAX_JOBS = 256

_MAX_COUNTS = {"budget": 2**63 - 1, "max_evals": 2**63 - 1, "jobs": MAX_JOBS}


class Solve(SolveSettings, frozen=True):
    def drive(self, context: DriverContext) -> None:
        from hortus.optimize.solve.strategies import FlattenedRecords, MissingOutput

        began = {"generation": self.generation, "seed": self.problem.seed, "scipy": version("scipy")}
        context.note(history.in_generation("search", self.generation), "search", began)
        earlier_solves.copy_once(self, context)
        answers = Answers(self, context)
        try:
            context.note(self.outcome_key, "outcome", self._search(context, answers))
        except MissingOutput as mistake:  # Resuming cannot fix this, so the run ends here.
            context.note(self.outcome_key, "outcome", Outcome(success=False, message=str(mistake)))
            context.finish()
            recorded, name = (
                history.evaluations(context.store, context.run.uid, self.problem),
                context.run.name,
            )
            paid = {each.call.x for each in recorded if not (each.is_reused or each.result.failure)}
            if len(paid) <= 1:  # It is refused at its first point that works, and leaves its name free.
                remove(Server(context.location), name)
            elif not isinstance(mistake, FlattenedRecords):
                kept = f"The run {name} is kept for its points. Reuse them under a new name, with --from {quote(name)}"
                raise MissingOutput(mistake.code, f"{mistake} {kept}") from None
            raise

    def _search(self, context: DriverContext, answers: Answers) -> Outcome:
        from hortus.optimize.solve.strategies import Landscape, search

        def evaluate(calls: Sequence[Call]) -> list[Result]:
            progress = progress_text(context.run.name, len(answers.points), landscape.best, self.problem)
            context.watcher.status(progress)
            return answers(calls)

        while True:
            landscape = Landscape(self.problem, evaluate, budget=self.budget, spent=answers.spent)
            landscape.add_earlier(answers.earlier())
            with suppress(LeftItsPath):
                return search(landscape)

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
        if (budget := settings.get("budget")) is not None:
            solve = replace(solve, budget=self._checked_budget(budget, run))
        if settings.get("retry_failed", "").lower() == "true":
            recorded = history.results_by_key(run.store, run.uid, self.problem).values()
            if any(each.result.failure and not each.is_reused for each in recorded):
                return replace(solve, generation=self.generation + 1)
        return solve

    def _checked_budget(self, given: str, run: Handle) -> int | None:
        if self.problem.method == SAMPLE:
            raise InvalidInput(
                "unknown_key", f"{run.name} is a sample, which evaluates all its points and has no budget."
            )
        if given.lower() == "none" and self.problem.method != SURROGATE:
            return None
        recorded = history.evaluations(run.store, run.uid, self.problem)
        budget, spent = (
            checked_count("budget", given),
            len({it.call.x for it in recorded if not it.is_reused}),
        )
        if budget < spent:
            raise InvalidInput(
                "bad_argument",
                f"{run.name} has evaluated {spent:,} points, and the budget counts those too. Give a higher one.",
            )
        return budget

    def report(self, run: Handle) -> Report:
        points = Points(self, run)
        found, is_done = solution(points, run), bool(points.outcome and points.outcome.is_done)
        fields = {name: value for name, value in vars(found).items() if name not in ("run", "status")}
        settings = {"method": self.problem.method, "seed": self.problem.seed, "scipy": self.scipy_version}
        text = str(found)
        if self.budget and found.points >= self.budget and not found.success:
            text += f"\nTo go on: {command_line('resume', run.name, f'budget={2 * self.budget}')}"
        return Report(fields | settings | {"budget": self.budget}, text, found.success or is_done)

    def table(self, run: Handle, name: str, fixed: Mapping[str, str]) -> Table:
        return (tables.front_table if name == "front" else tables.points_table)(Points(self, run), fixed)


def checked_count(key: str, given: object) -> int:
    digits = str(given).replace("_", "")
    if not (digits.isdecimal() and len(digits) < 20 and 1 <= int(digits) <= _MAX_COUNTS[key]):
        limit = f" to {MAX_JOBS}" if key == "jobs" else " up"
        raise InvalidInput("bad_argument", f"{key} is a whole number from 1{limit}, not {given!s:.40}.")
    return int(digits)
