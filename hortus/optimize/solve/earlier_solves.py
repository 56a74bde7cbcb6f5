"""The evaluations of earlier solves, as data for a new one."""

from collections.abc import Iterator

from bus.connection.store import Store
from bus.storage import headers
from bus.storage.specs import read_spec
from hortus.optimize.solve import history
from hortus.optimize.solve.formulation import SURROGATE, Call, Formulation, X
from hortus.optimize.solve.stored import Datum, Reusable, SolveSettings
from hortus.runs.consent import built_in_driver
from hortus.runs.driver import DriverContext, notes
from hortus.text import counted

_COPIED = "copied"
_NOTES_PER_COMMIT = 200


def reusable(solve: SolveSettings, other: SolveSettings, store: Store, uid: str, *, name: str) -> Reusable:
    """Returns the successful evaluations of `other` that came from the same code, at points of the new problem."""
    problem, data, outside, stale = solve.problem, list[Datum](), set[X](), []
    recorded = [it for it in history.evaluations(store, uid, other.problem) if it.result.value is not None]
    for evaluator, fingerprint in solve.fingerprints.items():
        count = len(data)
        for each in (it for it in recorded if other.fingerprints[it.call.evaluator] == fingerprint):
            x = _translated(each.call.x, other.problem, problem)
            if x is None or not _is_same_call(other.problem, each.call, problem, Call(evaluator, x)):
                outside.add(each.call.x)
            elif not _lacks_an_output(problem, evaluator, each.result.value):
                origin = each.row or each.request_id
                data.append(Datum(evaluator, x, each.result.value, origin, each.result.gradient))
        if len(data) == count and not outside:
            stale.append(evaluator)
    remarks = []
    if stale:
        remarks.append(
            f"{name} has no points of {', '.join(stale)} as the code is now, so those are evaluated anew."
        )
    if outside:
        remarks.append(
            f"{name} has {counted(len(outside), 'point')} that the new bounds or variables leave out."
        )
    return Reusable(data, remarks)


def can_retrace(solve: SolveSettings, other: SolveSettings) -> bool:
    """Whether the search would follow the path of `other` for free, if it began at the problem's own start."""
    began_there = other.problem.has_start or not (other.earlier or other.data)
    is_same = solve.fingerprints == other.fingerprints and not other.problem.differences(solve.problem)
    return began_there and is_same and solve.problem.method != SURROGATE


def copy_once(solve: SolveSettings, context: DriverContext) -> None:
    """Records all earlier evaluations in the solve's own log, so that it outlives the runs that they came from."""
    if not (solve.earlier or solve.data) or notes(context.store, context.run.uid, [_COPIED]):
        return
    found: dict[str, object] = {}
    data = (*_of_solves(solve, context), *solve.data)
    # What a function gave wins over a file's row, whose numbers may be rounded.
    for each in sorted(data, key=lambda it: bool(history.row_of(it.origin))):
        note = {"evaluator": each.evaluator, "x": each.x, "value": each.value, "gradient": each.gradient}
        found.setdefault(solve.key(Call(each.evaluator, each.x)), note | {"from": each.origin})
    keys = list(found)
    for first in range(0, len(keys), _NOTES_PER_COMMIT):
        context.check()
        context.note_each(history.REUSE, {key: found[key] for key in keys[first : first + _NOTES_PER_COMMIT]})
    context.note(_COPIED, _COPIED, {"evaluations": len(found)})


def _of_solves(solve: SolveSettings, context: DriverContext) -> Iterator[Datum]:
    for uid in solve.earlier_uids:
        if (run := headers.read(context.store, uid)) is None:
            context.watcher.warn("An earlier solve has been removed, so its points cannot be reused.")
            continue
        other = built_in_driver(read_spec(context.store, uid, run.generation))
        assert isinstance(other, SolveSettings)
        yield from reusable(solve, other, context.store, uid, name=run.name).data


def _translated(x: X, old: Formulation, new: Formulation) -> X | None:
    """Returns the point in the new problem's terms, or None if it is none of that problem's points."""
    by_name = old.named(x)
    if len(x) != len(new.start):
        return None
    has_same_names = by_name.keys() == {each.name for each in new.all_variables}
    values = [by_name[each.name] for each in new.all_variables] if has_same_names else by_name.values()
    numbers = [each.number(value) for each, value in zip(new.all_variables, values, strict=True)]
    point = tuple(number for number in numbers if number is not None)
    return point if len(point) == len(x) and new.contains(point) else None


def _is_same_call(old: Formulation, before: Call, new: Formulation, now: Call) -> bool:
    """Whether the function would be given what it was given then. An array's order counts, and a name's does not."""
    then, today = old.arguments(before), new.arguments(now)
    if then and today:
        return then == today
    return tuple(then.values() if then else before.x) == tuple(today.values() if today else now.x)


def _lacks_an_output(problem: Formulation, evaluator: str, value: object) -> bool:
    """A result that came from a file has only the outputs that the file had."""
    return any(each.evaluator == evaluator and not each.members(value) for each in problem.used_outputs)
