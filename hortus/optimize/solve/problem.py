"""Reads a problem as the user wrote it, and checks each key alone. `formulate.py` checks the keys together."""

import json
import math
import re
import tomllib
from collections.abc import Mapping
from itertools import pairwise
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from contracts.errors import InvalidInput, alternatives
from hortus.optimize.solve.formulation import METHODS, Relation

MAX_FILE_BYTES = 1 << 20
MAX_VARIABLES = 10_000

_RELATIONS: dict[str, Relation] = {">=": ">=", "≥": ">=", "<=": "<=", "≤": "<=", "==": "=="}
_MIRRORED: dict[Relation, Relation] = {">=": "<=", "<=": ">=", "==": "=="}
_SENSES = {sense + ending: sense for sense in ("min", "max") for ending in ("", "imize", "imise")}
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


Number = Annotated[float, BeforeValidator(_no_bool)]
Finite = Annotated[Number, Field(allow_inf_nan=False)]
Whole = Annotated[int, BeforeValidator(_no_bool), Field(lt=2**63)]
Bound = Annotated[tuple[Number | None, Number | None], BeforeValidator(_pair), AfterValidator(_interval)]


class Problem(BaseModel):
    """The keys of a problem file."""

    model_config = ConfigDict(frozen=True, extra="forbid", str_strip_whitespace=True)

    objective: str
    sense: Annotated[Literal["min", "max"], BeforeValidator(_sense)] = "min"
    constraints: list[Annotated[str, AfterValidator(_constraint)]] = []
    bounds: Annotated[list[Bound], Field(max_length=MAX_VARIABLES)] | None = None
    x0: Annotated[list[Finite], Field(min_length=1, max_length=MAX_VARIABLES)] | None = None
    method: Annotated[str, AfterValidator(_method)] = "auto"
    max_evals: Annotated[Whole, Field(ge=1)] | None = None
    timeout: Annotated[Finite, Field(gt=0, le=1e8)] | None = None
    tol: Annotated[Finite, Field(gt=0)] | None = None
    seed: Annotated[Whole, Field(ge=0)] = 0


def read_problem(file: Path | None, given: Mapping[str, Any]) -> Problem:
    """Returns the file's problem, with the keys in `given` replacing its own. None counts as not given."""
    sources = (_keys_in(file) if file else {}, given)
    keys = {key: value for source in sources for key, value in source.items() if value is not None}
    try:
        return Problem.model_validate(keys)
    except ValidationError as error:
        # A misspelt key comes first, since it explains a missing one.
        faults = sorted(error.errors(), key=lambda fault: fault["type"] != "extra_forbidden")
        in_file = file and given.get(str(faults[0]["loc"][0])) is None
        raise mistake(f"{f'{file}: ' if in_file else ''}{_error_message(faults[0])}") from None


def _error_message(fault: Mapping[str, Any]) -> str:
    key, *indices = fault["loc"]
    if fault["type"] == "extra_forbidden":
        return f"A problem has no key {key!r:.60}. {alternatives(key, Problem.model_fields)}"
    if fault["type"] == "missing":
        return "The problem has no objective. Name one in a problem file, or with --objective."
    place = key + "".join(f"[{index}]" for index in indices)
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
