"""Writes `.paola_data/`, a copy of the Foundry's evaluators as files that work without Hortus."""

import json
from collections.abc import Iterator
from importlib.resources import files
from pathlib import Path
from pprint import pformat
from typing import Any

from bus import foundry
from bus.connection.store import Store
from bus.foundry import Foundry
from contracts.encoding import encode
from contracts.errors import InvalidInput
from contracts.evaluators import Evaluator
from hortus.files import write_whole

FOLDER = Path(".paola_data")

# Everything from the user goes into METADATA as literals, so none of it can become code.
_WRAPPER = '''\
"""A registered evaluator. Hortus writes this file from the Foundry, and undoes any edit."""

import importlib.util
from pathlib import Path

METADATA = {metadata}

_FOUNDRY = Path(__file__).resolve().parent.parent / "foundry"
_spec = importlib.util.spec_from_file_location("standalone", _FOUNDRY / "standalone.py")
_standalone = importlib.util.module_from_spec(_spec)
_spec.loader.exec_module(_standalone)
_function = _standalone.wrap(_FOUNDRY / "sources" / (METADATA["source_hash"] + ".json"), METADATA)


def evaluate(x):
    """The stored function's value at x: a float, a list or a dict. A wrong dimension is a ValueError."""
    return _function(x)
'''


def project(store: Store) -> str | None:
    """Updates the folder in the working directory. Returns a warning if it cannot be written."""
    written = None
    try:
        # Read again after writing: if the Foundry has changed, this may have overwritten newer files.
        while (seen := foundry.read(store)).history and seen.position != written:
            for path, content in _files(store, seen):
                _write(FOLDER / path, content)
            current = {each.evaluator_id.casefold() for each in seen.current()}
            for _, each in seen.history:
                if each.evaluator_id.casefold() not in current:
                    (FOLDER / _wrapper_path(each)).unlink(missing_ok=True)
            written = seen.position
    except (OSError, InvalidInput) as error:
        return f"{FOLDER} cannot be written, but the evaluators are registered all the same. {error}"
    return None


def _files(store: Store, seen: Foundry) -> Iterator[tuple[str, bytes]]:
    """Yields each file's path and content. A file comes after the files that it refers to."""
    evaluators = seen.current()
    standalone = files("workers.usercode.subprocesses") / "standalone.py"
    yield "foundry/standalone.py", standalone.read_bytes()
    for source_hash in {each.source_hash for each in evaluators}:
        yield f"foundry/sources/{source_hash}.json", encode(foundry.source(store, source_hash))
    for each in evaluators:
        metadata = pformat(_metadata(each), sort_dicts=False)
        yield _wrapper_path(each), _WRAPPER.format(metadata=metadata).encode()
    index = {"evaluators": list(map(_entry, evaluators))}
    yield "foundry/evaluators.json", json.dumps(index, indent=2).encode()


def _wrapper_path(evaluator: Evaluator) -> str:
    return f"evaluators/{evaluator.evaluator_id}.py"


def _metadata(evaluator: Evaluator) -> dict[str, Any]:
    return {
        "evaluator_id": evaluator.evaluator_id,
        "source_file": _original_file(evaluator),
        "source_function": evaluator.function,
        "source_hash": evaluator.source_hash,
        "description": evaluator.description,
        "dimension": evaluator.dimension,
        "dimension_is_minimum": evaluator.dimension_is_minimum,
        "arguments": evaluator.arguments,
        "output_type": _format(evaluator),
        "purpose": evaluator.purpose,
        "version": evaluator.version,
        "registered_at": evaluator.registered_at,
    }


def _entry(evaluator: Evaluator) -> dict[str, Any]:
    return {
        "evaluator_id": evaluator.evaluator_id,
        "name": evaluator.description.partition("\n")[0] or evaluator.function,
        "source": {
            "type": "python_file",
            "file_path": f"{FOLDER}/{_wrapper_path(evaluator)}",
            "callable_name": "evaluate",
            "original_file": _original_file(evaluator),
            "original_function": evaluator.function,
        },
        "interface": {
            "input": {"type": "numpy_array", "dimension": evaluator.dimension},
            "output": {"format": _format(evaluator)},
        },
        "metadata": {
            "purpose": evaluator.purpose,
            "original_source": f"{_original_file(evaluator)}::{evaluator.function}",
            "version": evaluator.version,
            "registered_at": evaluator.registered_at,
        },
    }


def _format(evaluator: Evaluator) -> str:
    return evaluator.output.format if evaluator.output else "scalar"


def _original_file(evaluator: Evaluator) -> str:
    path = Path(evaluator.path)
    return str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)


def _write(path: Path, content: bytes) -> None:
    if not (path.is_file() and path.read_bytes() == content):
        write_whole(path, content)
