"""From a user's grid, seeds and function to a study's matchups. All that can be known early is checked here."""

from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from enum import Enum
from itertools import count, islice, product
from math import isfinite, prod
from numbers import Integral
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from contracts.annotations import signature_of
from contracts.encoding import encode, plain_number
from contracts.errors import InvalidInput
from contracts.spec import Limits, RunSpec
from hortus.spec.pin import Pinned, pin
from hortus.spec.validate import checked_spec, user_errors
from hortus.studies.columns import TAKEN, column_type
from hortus.studies.schedule import Conditions, Matchup, PackedSpec, Value, described
from workers.engine.projection import Projection
from workers.redaction import holds_secret
from workers.replay import rules_of

MOST_CELLS = 100_000

Build = Callable[..., RunSpec]
Grid = Mapping[str, Iterable[Any]]


def matchups_of(
    build: Build, grid: Grid | None, seeds: Iterable[int], limits: Limits, data_dir: Path
) -> tuple[Matchup, ...]:
    """`build` is called once for each combination, or for each cell if it has a parameter `seed`."""
    axes, all_seeds = _axes(grid), _seeds(seeds)
    if (cells := len(all_seeds) * prod(map(len, axes.values()))) > MOST_CELLS:
        raise _too_many(f"{cells:,}")
    takes_seed = _takes_seed(build, axes)
    batches = [[seed] for seed in all_seeds] if takes_seed else [all_seeds]
    made, keys = list[Matchup](), (f"e{number}" for number in count())
    for values, batch in product(product(*axes.values()), batches):
        conditions: Conditions = dict(zip(axes, values, strict=True))
        arguments = {key: axes[key][value] for key, value in conditions.items()}
        arguments |= {"seed": batch[0]} if takes_seed else {}
        try:
            with user_errors("Its spec cannot be built."):
                spec = replace(checked_spec(build(**arguments)), seed=batch[0])
            pinned = pin(spec, limits, data_dir=data_dir)
        except InvalidInput as error:
            cell = f"{described(conditions)} seed={batch[0]}".strip()
            raise InvalidInput(
                error.code, f"Nothing was played, because of the cell {cell}. {error}"
            ) from error
        if not made:
            _refuse_keys(axes.keys() & _first_metrics(pinned))
        label, by_key = described(conditions) or "all", {next(keys): seed for seed in batch}
        packed = PackedSpec.of(replace(pinned.spec, seed=0))
        made.append(Matchup(label, own_policies(spec), packed, 0, 0, None, conditions, by_key))
    return tuple(made)


def own_policies(spec: RunSpec) -> str:
    given = (agent.policy for agent in spec.agents)
    names = (it if isinstance(it, str) else getattr(it, "__name__", type(it).__name__) for it in given)
    return ",".join(dict.fromkeys(names))


def _axes(grid: Grid | None) -> dict[str, dict[Value, Any]]:
    """For each key, its values as they were given, by what the tables show for them."""
    if grid is None:
        return {}
    if not (isinstance(grid, Mapping) and grid and all(isinstance(key, str) and key for key in grid)):
        raise _bad(
            f'A grid maps names to lists of values, as in {{"stock": [50, 100]}}, and is not {grid!r:.60}.'
        )
    _refuse_keys(grid.keys() & TAKEN)
    axes = {}
    for key, values in grid.items():
        given = _listed(f"The values of {key}", values)
        shown = [_as_column(key, value) for value in given]
        column_type(key, shown)
        _refuse_repeats(f"The values of {key}", shown)
        axes[key] = dict(zip(shown, given, strict=True))
    return axes


def _seeds(given: Iterable[int]) -> list[int]:
    seeds = _listed("The seeds", given)
    for seed in seeds:
        if isinstance(seed, bool) or not (isinstance(seed, Integral) and -(2**63) <= int(seed) < 2**63):
            raise _bad(f"A seed is a whole number of at most 64 bits, not {seed!r:.60}.")
    _refuse_repeats("The seeds", seeds := list(map(int, seeds)))
    return seeds


def _listed(what: str, values: object) -> list[Any]:
    if isinstance(values, str | bytes | Mapping) or not isinstance(values, Iterable):
        example = f"range({values}) or [{values}]" if type(values) is int else f"[{values!r:.60}]"
        raise _bad(f"{what} must be a list, such as {example}.")
    if not (listed := list(islice(values, MOST_CELLS + 1))):
        raise _bad(f"{what} are an empty list, so the study has no cells. Give at least one.")
    if len(listed) > MOST_CELLS:
        raise _too_many(f"over {MOST_CELLS:,}")
    # A set's order may differ in the next process, and the first value is what the others are compared with.
    return sorted(listed, key=repr) if isinstance(values, set | frozenset) else listed


def _as_column(key: str, given: object) -> Value:
    value: Any = plain_number(given.value if isinstance(given, Enum) else given)
    with suppress(UnicodeError):
        if type(value) is str and holds_secret(encode(value)):
            raise _bad(
                f"A value of {key} holds a key or a password, and would be stored. Use the environment."
            )
        is_number = (type(value) is int and abs(value) < 2**63) or (type(value) is float and isfinite(value))
        if is_number or value is None or type(value) in (bool, str):
            shown: Value = value
            return shown
    raise _bad(
        f"{key} cannot be {given!r:.60}, since a column holds texts, finite numbers, True, False or None. Give "
        "each such value a name in the grid, and look it up by that name in your function."
    )


def _takes_seed(build: Build, axes: Mapping[str, object]) -> bool:
    if not callable(build):
        raise _bad(f"A study needs a function that returns a RunSpec for each cell, not {build!r:.60}.")
    signature = signature_of(build)
    takes_seed = "seed" in signature.parameters
    try:
        signature.bind(**dict.fromkeys([*axes, *["seed"] * takes_seed]))
    except TypeError as error:
        name = getattr(build, "__name__", "The function")
        raise _bad(f"{name} gets each key of the grid as an argument, but that fails: {error}.") from None
    return takes_seed


def _first_metrics(pinned: Pinned) -> dict[str, float]:
    with suppress(Exception):  # A metric need not make sense before the first tick.
        return Projection("", pinned.spec, rules_of(pinned.spec, pinned.load)).metrics()
    return {}


def _refuse_keys(clashing: Iterable[str]) -> None:
    for key in sorted(clashing):
        advice = "Give the seeds as seeds=[...]." if key == "seed" else f"Rename it, perhaps to given_{key}."
        raise _bad(f"The grid cannot have the key {key}, since a table has a column of that name. {advice}")


def _refuse_repeats(what: str, values: Iterable[Value]) -> None:
    seen = set[Value]()
    for value in values:
        if value in seen:
            raise _bad(
                f"{what} have {value!r:.60} twice, which would be the same cell twice. Give each once."
            )
        seen.add(value)


def _too_many(cells: str) -> InvalidInput:
    return _bad(f"That makes {cells} cells, and a study takes at most {MOST_CELLS:,} at a time. Split it.")


def _bad(message: str) -> InvalidInput:
    return InvalidInput("bad_grid", message)
