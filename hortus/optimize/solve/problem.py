"""Reads a problem as the user wrote it, and checks each key alone. `formulate.py` checks the keys together."""

import json
import math
import re
import tomllib
from collections.abc import Mapping
from itertools import pairwise
from pathlib import Path, PurePosixPath
from typing import Annotated, Any, Self, get_args

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    model_validator,
)

from contracts.errors import InvalidInput, alternatives
from hortus.optimize.solve.formulation import METHODS, Relation, Sense

MAX_FILE_BYTES = 1 << 20
MAX_VARIABLES = 10_000
MAX_CHOICES = 100
MAX_BATCH = 64

_RELATIONS: dict[str, Relation] = {">=": ">=", "≥": ">=", "<=": "<=", "≤": "<=", "==": "=="}
_MIRRORED: dict[Relation, Relation] = {">=": "<=", "<=": ">=", "==": "=="}
_SENSES: dict[str, Sense] = {
    sense + ending: sense for sense in get_args(Sense) for ending in ("", "imize", "imise")
}
# A key on the left that is given as a flag or a keyword also replaces the file's keys on the right.
_REPLACES = {"objective": ["objectives"], "objectives": ["objective", "sense"], "variables": ["bounds", "x0"]}
_FORM = "Write a name, then >=, <= or ==, then a number, as in `stress <= 250`"


def mistake(message: str) -> InvalidInput:
    return InvalidInput("invalid_problem", message)


def comparisons(constraint: str) -> list[tuple[str, Relation, float]]:
    """Returns (name, relation, value) for each comparison: one for `f >= 1` or `1 <= f`, two for `1 <= f <= 2`."""
    parts = [part.strip() for part in re.split("([<>=≤≥]+)", constraint)]
    found = []
    for (left, right), sign in zip(pairwise(parts[::2]), parts[1::2], strict=True):
        relation, first, second = _RELATIONS.get(sign), _number(left), _number(right)
        if relation and left and first is None and second is not None:
            found.append((left, relation, second))
        elif relation and right and first is not None and second is None:
            found.append((right, _MIRRORED[relation], first))
    if not found or len(found) != len(parts) // 2:
        raise ValueError(_FORM)
    return found


def sense_and_name(objective: str) -> tuple[Sense | None, str]:
    """Splits an objective such as `max gearbox.life`. The sense is None if it has none."""
    first, *rest = objective.split(maxsplit=1) or [""]
    return (_SENSES[first.lower()], rest[0]) if rest and first.lower() in _SENSES else (None, objective)


def _number(text: str) -> float | None:
    try:
        return float(text) if math.isfinite(float(text)) else None
    except ValueError:
        return None


def _constraint(text: str) -> str:
    comparisons(text)
    return text


def _method(name: str) -> str:
    spellings = {re.sub(r"[\s_-]", "", known.lower()): known for known in METHODS}
    if found := spellings.get(re.sub(r"[\s_-]", "", name.lower())):
        return found
    raise ValueError(f"Hortus has no such method. {alternatives(name, METHODS, most=len(METHODS))}")


def _sense(given: Any) -> Any:
    return _SENSES.get(str(given).strip().lower(), given)


def _no_bool(given: Any) -> Any:
    if isinstance(given, bool):
        raise ValueError("It should be a number")
    return given


def _pair(given: Any) -> Any:
    if isinstance(given, str) or not hasattr(given, "__len__") or len(given) != 2:
        raise ValueError("Give one pair for each variable: [[LOW, HIGH], ...], or --bound=LOW,HIGH")
    return given


def _interval(bound: tuple[float | None, float | None]) -> tuple[float | None, float | None]:
    low, high = -math.inf if bound[0] is None else bound[0], math.inf if bound[1] is None else bound[1]
    if not (low <= high and low < math.inf and high > -math.inf):
        raise ValueError("No number lies between these bounds. Give the lower one first")
    return None if math.isinf(low) else low, None if math.isinf(high) else high


def _name(name: str) -> str:
    if not name.isidentifier():
        raise ValueError("A variable's name has only letters, digits and underscores, and no digit first")
    return name


def _choices(choices: list[Any]) -> list[Any]:
    for each in choices:
        if not (isinstance(each, str) or (isinstance(each, int | float) and abs(each) < 1e300)):
            raise ValueError("Each choice is text, a finite number, true or false")
    if len(set(choices)) < len(choices):
        raise ValueError("Give each choice once")
    return choices


def _pattern(pattern: str) -> str:
    path = PurePosixPath(pattern)
    if path.is_absolute() or not path.parts or any(it == ".." or "**" in it != "**" for it in path.parts):
        raise ValueError(
            "Give a pattern for files in the function's working directory, such as *.log or out/**/*"
        )
    return pattern


Number = Annotated[float, BeforeValidator(_no_bool)]
Finite = Annotated[Number, Field(allow_inf_nan=False)]
Whole = Annotated[int, BeforeValidator(_no_bool), Field(lt=2**63)]
Bound = Annotated[tuple[Number | None, Number | None], BeforeValidator(_pair), AfterValidator(_interval)]


class Range(BaseModel):
    """The keys of one named variable."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    min: Number | None = None
    max: Number | None = None
    start: Any = None
    integer: bool = False
    log: bool = False
    choices: (
        Annotated[list[Any], Field(min_length=1, max_length=MAX_CHOICES), AfterValidator(_choices)] | None
    ) = None

    @property
    def bound(self) -> tuple[float | None, float | None]:
        low, high = _interval((self.min, self.max))
        if self.integer and low is not None and high is not None:
            return float(math.ceil(low)), float(math.floor(high))
        return low, high

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.choices:
            if self.integer or self.log or (self.min, self.max) != (None, None):
                raise ValueError("With choices, give no other key than start")
            if self.start is not None and self.start not in self.choices:
                raise ValueError("Its start must be one of its choices")
            return self
        low, high = self.bound
        if (self.integer or self.log) and (low is None or high is None):
            raise ValueError("With integer or log, give a finite min and max")
        if low is not None and high is not None and low > high:
            raise ValueError("No whole number lies between its min and its max")
        if self.log and low is not None and low <= 0:
            raise ValueError("With log, its min must be above zero")
        if self.start is not None:
            if isinstance(self.start, bool) or not (
                isinstance(self.start, int | float) and abs(self.start) < 1e300
            ):
                raise ValueError("Its start must be a finite number")
            if self.integer and self.start != round(self.start):
                raise ValueError("Its start must be a whole number")
        return self


class Problem(BaseModel):
    """The keys of a problem file."""

    model_config = ConfigDict(frozen=True, extra="forbid", str_strip_whitespace=True)

    objective: str | None = None
    objectives: Annotated[list[str], Field(min_length=1, max_length=3)] | None = None
    sense: Annotated[Sense, BeforeValidator(_sense)] | None = None
    constraints: list[Annotated[str, AfterValidator(_constraint)]] = []
    variables: (
        Annotated[
            dict[Annotated[str, AfterValidator(_name)], Range], Field(min_length=1, max_length=MAX_VARIABLES)
        ]
        | None
    ) = None
    bounds: Annotated[list[Bound], Field(max_length=MAX_VARIABLES)] | None = None
    x0: Annotated[list[Finite], Field(min_length=1, max_length=MAX_VARIABLES)] | None = None
    method: Annotated[str, AfterValidator(_method)] | None = None
    budget: Annotated[Whole, Field(ge=1)] | None = None
    batch: Annotated[Whole, Field(ge=1, le=MAX_BATCH)] = 1
    noise: Annotated[Finite, Field(ge=0, le=0.5)] | None = None
    keep_files: list[Annotated[str, AfterValidator(_pattern)]] = []
    max_evals: Annotated[Whole, Field(ge=1)] | None = None
    timeout: Annotated[Finite, Field(gt=0, le=1e8)] | None = None
    tol: Annotated[Finite, Field(gt=0)] | None = None
    seed: Annotated[Whole, Field(ge=0)] = 0

    @property
    def all_objectives(self) -> list[str]:
        return self.objectives or ([self.objective] if self.objective else [])


def read_problem(file: Path | None, given: Mapping[str, Any]) -> Problem:
    """Returns the file's problem, with the keys in `given` replacing its own. None counts as not given."""
    replaced = {other for key, others in _REPLACES.items() if given.get(key) is not None for other in others}
    own = {key: value for key, value in (_keys_in(file) if file else {}).items() if key not in replaced}
    keys = {key: value for source in (own, given) for key, value in source.items() if value is not None}
    try:
        problem = Problem.model_validate(keys)
    except ValidationError as error:
        # A misspelt key comes first, since it explains a missing one.
        faults = sorted(error.errors(), key=lambda fault: fault["type"] != "extra_forbidden")
        in_file = file and given.get(str(faults[0]["loc"][0])) is None
        raise mistake(f"{f'{file}: ' if in_file else ''}{_error_message(faults[0])}") from None
    if not problem.all_objectives:
        raise mistake("The problem has no objective. Name one in a problem file, or with --objective.")
    return problem


def _error_message(fault: Mapping[str, Any]) -> str:
    key, *indices = fault["loc"]
    if fault["type"] == "extra_forbidden" and indices:
        name, unknown = indices
        return (
            f"The variable {name:.60} has no key {unknown!r:.60}. {alternatives(unknown, Range.model_fields)}"
        )
    if fault["type"] == "extra_forbidden":
        return f"A problem has no key {key!r:.60}. {alternatives(key, Problem.model_fields)}"
    if (
        key == "variables"
        and indices
        and indices[0] in Problem.model_fields
        and fault["type"] == "model_type"
    ):
        return (
            f"{indices[0]} stands below [variables], and so is read as a variable. Move it above that line."
        )
    place = key + "".join(
        f"[{it}]" if isinstance(it, int) else f".{it:.60}" for it in indices if it != "[key]"
    )
    if fault["type"] == "model_type":
        return f"{place} cannot be {fault['input']!r:.80}. Write it as {{min = 1, max = 2}} or {{choices = [1, 2]}}."
    cause = fault["msg"].removeprefix("Value error, ").rstrip(".")
    return f"{place} cannot be {fault['input']!r:.80}. {cause}."


def _keys_in(file: Path) -> dict[str, Any]:
    is_json = file.suffix.lower() == ".json"
    try:
        with file.open("rb") as stream:
            data = stream.read(MAX_FILE_BYTES + 1)
        if len(data) > MAX_FILE_BYTES:
            raise ValueError(f"it has more than {MAX_FILE_BYTES:,} bytes, which no problem needs")
        text = data.decode("utf-8-sig")
        keys = json.loads(text, object_pairs_hook=_without_repeats) if is_json else tomllib.loads(text)
    except OSError as error:
        raise mistake(f"The problem file {file} cannot be read: {error.strerror}.") from None
    except UnicodeError:
        raise mistake(f"{file} is not UTF-8 text. Save it as UTF-8.") from None
    except (ValueError, RecursionError) as error:
        form = "JSON" if is_json else "TOML (a JSON file's name ends in .json)"
        raise mistake(f"{file} cannot be read as {form}: {error}.") from None
    if not isinstance(keys, dict):
        raise mistake(f'{file} must hold one object, as in {{"objective": "cost"}}.')
    return keys


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for key, value in pairs:
        if key in found:
            raise ValueError(f"the key {key!r:.60} is given twice")
        found[key] = value
    return found
