"""Evaluates the points that a search asks for: from the run's records, or else through the executor."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby
from typing import Any

from hortus.optimize.solve import history
from hortus.optimize.solve.formulation import SURROGATE, Call, Result, X
from hortus.optimize.solve.history import Evaluation
from hortus.optimize.solve.stored import SolveSettings
from hortus.runs.driver import DriverContext, Request
from hortus.runs.kinds import solve_folder

_QUICK_MS = 20
"""For a function that takes less than this, the commits around its call cost about as much as the call."""


class LeftItsPath(Exception):
    """A resumed search has asked for a new point too early. It must begin again, with every record as data."""


class Answers:
    """Answers batches of calls.

    points: each x that this solve has evaluated, not counting reused ones.
    spent: those of them that the search may never ask for again, and which count against its budget all the same.
    """

    def __init__(self, solve: SolveSettings, context: DriverContext) -> None:
        self._solve, self._context = solve, context
        recorded = list(history.evaluations(context.store, context.run.uid, solve.problem))
        own = [each for each in recorded if not each.is_reused]
        self.points = {each.call.x for each in own}
        self.spent: set[X] = {each.call.x for each in own if each.generation < solve.generation}
        self._not_replayed = {each.key for each in own if each.generation == solve.generation}
        self._known = {each.key: each.result for each in recorded if self._still_counts(each)}
        self._earlier = [each.call for each in recorded if each.is_reused]
        self._quick: set[str] = set()
        usable = (each for each in recorded if not (each.result.failure or each.row))
        self._by_arguments = {solve.arguments_key(each.call): each.result for each in usable}
        if (
            solve.problem.method == SURROGATE
        ):  # It learns from what it found before a retry, wherever it goes now.
            before = [each for each in own if each.generation < solve.generation]
            self._earlier += (each.call for each in before)
        self._own = [each.call for each in own]

    def earlier(self) -> dict[Call, Result]:
        """Returns the evaluations that the search gets as data. Failures among them that are to be retried, are."""
        calls = list(dict.fromkeys(self._earlier))
        return dict(zip(calls, self._answer(calls), strict=True))

    def __call__(self, calls: Sequence[Call]) -> list[Result]:
        self._context.check()
        keys = list(map(self._solve.key, calls))
        self._not_replayed.difference_update(keys)
        if self._not_replayed and not all(key in self._known for key in keys):
            self._leave_path()
        return self._answer(calls)

    def _still_counts(self, recorded: Evaluation) -> bool:
        return (
            recorded.is_reused or recorded.generation == self._solve.generation or not recorded.result.failure
        )

    def _answer(self, calls: Sequence[Call]) -> list[Result]:
        keys = list(map(self._solve.key, calls))
        self._not_replayed.difference_update(keys)
        self._evaluate({key: call for key, call in zip(keys, calls, strict=True) if key not in self._known})
        return [self._known[key] for key in keys]

    def _leave_path(self) -> None:
        """The search has asked for a new point before it has asked again for every recorded one."""
        self._not_replayed.clear()
        self._context.watcher.warn(
            f"The solve has left the path that it took before, with SciPy {self._solve.scipy_version}. "
            "Another CPU or version can cause that. It goes on, and evaluates no recorded point again."
        )
        self.spent = set(self.points)
        self._earlier += (call for call in self._own if self._solve.key(call) in self._known)
        raise LeftItsPath

    def _evaluate(self, calls: Mapping[str, Call]) -> None:
        """Sends the calls to the executor. If `max_evals` is reached, it sends those that fit and pauses the run."""
        cap, allowed = self._solve.max_evals, {}
        for key, call in calls.items():
            if call.x in self.points or cap is None or len(self.points) < cap:
                self.points.add(call.x)
                allowed[key] = call
        firsts = {self._solve.arguments_key(call): key for key, call in reversed(allowed.items())}
        waiting = allowed.keys() - firsts.values()  # These repeat the arguments of another call in the batch.
        for is_waiting in (False, True):
            self._send(
                self._unshared({key: it for key, it in allowed.items() if (key in waiting) == is_waiting})
            )
        if len(allowed) < len(calls):
            self._context.pause("max_evals")

    def _unshared(self, calls: Mapping[str, Call]) -> dict[str, Call]:
        """Records a copy for each call whose arguments have a result already. Returns the other calls."""
        left, copies = {}, {}
        for key, call in calls.items():
            if result := self._by_arguments.get(self._solve.arguments_key(call)):
                self._known[key] = result
                copy = {
                    "evaluator": call.evaluator,
                    "x": call.x,
                    "value": result.value,
                    "gradient": result.gradient,
                }
                copies[history.in_generation(key, self._solve.generation)] = copy
            else:
                left[key] = call
        self._context.note_each(history.SHARE, copies)
        return left

    def _send(self, calls: Mapping[str, Call]) -> None:
        for together, in_turn in self._groups(calls):
            requests = [self._request(key, call, in_turn=in_turn) for key, call in together.items()]
            records = self._context.call(requests, at_once=len(requests) if in_turn else self._solve.jobs)
            for key, record in zip(together, records, strict=True):
                found = history.evaluation_of(record, self._solve.problem)
                self._known[key] = found.result
                if not found.result.failure:
                    self._by_arguments[self._solve.arguments_key(found.call)] = found.result
                # The time of a call includes its wait for its turn. A failure may be quick where a success is not.
                is_quick = found.duration_ms < _QUICK_MS * (len(requests) if in_turn else 1)
                (self._quick.add if is_quick and not found.result.failure else self._quick.discard)(
                    found.call.evaluator
                )

    def _groups(self, calls: Mapping[str, Call]) -> Iterator[tuple[dict[str, Call], bool]]:
        """Yields the calls in groups, and whether the executor gets a group at once and makes its calls in turn.

        That is so for the quick functions of one point. Slow calls are sent as jobs come free, so that a pause
        waits for no call that has not begun, and several executors together never exceed `jobs`.
        """
        left = dict(calls)
        for _, at_point in groupby(calls.items(), key=lambda item: item[1].x):
            quick = {key: call for key, call in at_point if call.evaluator in self._quick}
            if len(quick) > 1:
                for key in quick:
                    del left[key]
                yield quick, True
        if left:
            yield left, False

    def _request(self, key: str, call: Call, *, in_turn: bool) -> Request:
        key, run = history.in_generation(key, self._solve.generation), self._context.run
        arguments: dict[str, Any] = {"evaluator": call.evaluator, "x": list(call.x)}
        if named := self._solve.problem.arguments(call):
            arguments["named"] = named
        if self._solve.keeps_files:
            folder = solve_folder(self._context.location.data_dir.resolve(), run.name)
            arguments["keep_in"] = str(folder / f"{run.uid}-{key}")
        return Request(key, history.EVALUATE, arguments | ({"in_turn": True} if in_turn else {}))
