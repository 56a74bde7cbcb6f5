"""Answering a search: from the run's records, else from an earlier solve's, else from the executor."""

from collections.abc import Sequence

from hortus.optimize.solve import history
from hortus.optimize.solve.formulation import Call, Result
from hortus.optimize.solve.stored import SolveSettings
from hortus.runs.driver import DriverContext, Request


class Answers:
    """`points` has each x that this solve has paid for."""

    def __init__(self, solve: SolveSettings, context: DriverContext) -> None:
        self._solve, self._context = solve, context
        recorded = history.standing(context.store, context.run.uid)
        self.points = {each.call.x for each in recorded.values() if not each.is_reused}
        self._unmet = {key for key, each in recorded.items() if each.generation == solve.generation}
        self._known = {
            key: each.result
            for key, each in recorded.items()
            if key in self._unmet or not each.result.failure
        }
        earlier = history.standing(context.store, solve.earlier) if solve.earlier else {}
        self._reusable = {key: each for key, each in earlier.items() if not each.result.failure}

    def __call__(self, calls: Sequence[Call]) -> list[Result]:
        self._context.check()
        keys = [self._solve.key(call) for call in calls]
        self._unmet.difference_update(keys)
        if new := {key: call for key, call in zip(keys, calls, strict=True) if key not in self._known}:
            self._notice_another_path()
            self._evaluate({key: call for key, call in new.items() if not self._reuse(key)})
        return [self._known[key] for key in keys]

    def _notice_another_path(self) -> None:
        """On the old path, every recorded point is met before the first new one."""
        if self._unmet:
            self._unmet.clear()
            self._context.watcher.warn(
                f"The solve has left the path that it took before, with SciPy {self._solve.scipy_version}. "
                "Another CPU or version can cause that. It goes on, and evaluates no recorded point again."
            )

    def _reuse(self, key: str) -> bool:
        if found := self._reusable.get(key):
            self._context.note(self._current(key), history.REUSE, history.as_note(found))
            self._known[key] = found.result
        return found is not None

    def _evaluate(self, calls: dict[str, Call]) -> None:
        """At the cap it evaluates what still fits, and then pauses."""
        cap, allowed = self._solve.max_evals, {}
        for key, call in calls.items():
            if call.x in self.points or cap is None or len(self.points) < cap:
                self.points.add(call.x)
                allowed[key] = Request(
                    self._current(key), history.EVALUATE, {"evaluator": call.evaluator, "x": list(call.x)}
                )
        records = self._context.call(list(allowed.values()), at_once=self._solve.jobs)
        self._known.update(
            zip(allowed, (history.evaluation_of(each).result for each in records), strict=True)
        )
        if len(allowed) < len(calls):
            self._context.pause("max_evals")

    def _current(self, key: str) -> str:
        return history.in_generation(key, self._solve.generation)
