"""Evaluates the points that a search asks for: from the run's records, an earlier solve's, or else the executor."""

from collections.abc import Sequence

from hortus.optimize.solve import history
from hortus.optimize.solve.formulation import Call, Result
from hortus.optimize.solve.stored import SolveSettings
from hortus.runs.driver import DriverContext, Request


class Answers:
    """Answers batches of calls. `points` holds each x that this solve has evaluated, not counting reused ones."""

    def __init__(self, solve: SolveSettings, context: DriverContext) -> None:
        self._solve, self._context = solve, context
        recorded = history.results_by_key(context.store, context.run.uid)
        self.points = {each.call.x for each in recorded.values() if not each.is_reused}
        self._not_replayed = {key for key, each in recorded.items() if each.generation == solve.generation}
        self._known = {
            key: each.result
            for key, each in recorded.items()
            if key in self._not_replayed or not each.result.failure
        }
        earlier = history.results_by_key(context.store, solve.earlier) if solve.earlier else {}
        self._reusable = {key: each for key, each in earlier.items() if not each.result.failure}

    def __call__(self, calls: Sequence[Call]) -> list[Result]:
        self._context.check()
        keys = [self._solve.key(call) for call in calls]
        self._not_replayed.difference_update(keys)
        if new := {key: call for key, call in zip(keys, calls, strict=True) if key not in self._known}:
            self._warn_if_diverged()
            self._evaluate({key: call for key, call in new.items() if not self._reuse(key)})
        return [self._known[key] for key in keys]

    def _warn_if_diverged(self) -> None:
        """Warns once if the search asks for a new point before it has asked again for every recorded one."""
        if self._not_replayed:
            self._not_replayed.clear()
            self._context.watcher.warn(
                f"The solve has left the path that it took before, with SciPy {self._solve.scipy_version}. "
                "Another CPU or version can cause that. It goes on, and evaluates no recorded point again."
            )

    def _reuse(self, key: str) -> bool:
        if found := self._reusable.get(key):
            # The note copies the result, so this solve still works if the earlier one is removed.
            note = found.call._asdict() | found.result._asdict() | {"from": found.request_id}
            self._context.note(self._request_key(key), history.REUSE, note)
            self._known[key] = found.result
        return found is not None

    def _evaluate(self, calls: dict[str, Call]) -> None:
        """Sends the calls to the executor. If `max_evals` is reached, it sends those that fit and pauses the run."""
        cap, allowed = self._solve.max_evals, {}
        for key, call in calls.items():
            if call.x in self.points or cap is None or len(self.points) < cap:
                self.points.add(call.x)
                arguments = {"evaluator": call.evaluator, "x": list(call.x)}
                allowed[key] = Request(self._request_key(key), history.EVALUATE, arguments)
        records = self._context.call(list(allowed.values()), at_once=self._solve.jobs)
        for key, record in zip(allowed, records, strict=True):
            self._known[key] = history.evaluation_of(record).result
        if len(allowed) < len(calls):
            self._context.pause("max_evals")

    def _request_key(self, key: str) -> str:
        return history.in_generation(key, self._solve.generation)
