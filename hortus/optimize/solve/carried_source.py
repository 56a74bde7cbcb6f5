"""Packing the functions that `hortus.solve` is given, with the values that they have at the call."""

import warnings
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from contracts.encoding import encode
from contracts.evaluators import MAX_PACKED_BYTES, Carried, StoredSource, too_large
from contracts.stored_spec import BY_VALUE, CodeRef
from contracts.values import short_hash
from hortus.spec.bundle.bundler import Bundler
from hortus.spec.code_refs import import_path
from workers.usercode.fingerprints import is_importable

MAX_VALUE_BYTES = 500_000  # They travel in one message with the source.


def carried_source(file: str, functions: Mapping[str, Any]) -> StoredSource | None:
    """None if importing the file gives these very functions, so that it can be registered like any other."""
    bundler = Bundler(MAX_VALUE_BYTES)
    named = {name: _reference(name, function, bundler) for name, function in functions.items()}
    bundle = bundler.build()
    if bundle is None or (all(it.name == name for name, it in named.items()) and bundler.is_like_an_import()):
        return None
    digests = {name: _digest(name, function) for name, function in functions.items()}
    packed = zlib.compress(encode(Carried(bundle, named, import_path(), digests)))
    if len(packed) > MAX_PACKED_BYTES:
        raise too_large(file)
    return StoredSource(path=file, working_dir=str(Path.cwd()), files={}, packed=packed)


def _reference(name: str, function: Any, bundler: Bundler) -> CodeRef:
    if is_importable(function) and not isinstance(function, type):
        return CodeRef(*bundler.add_definition(function))
    return CodeRef(BY_VALUE, name, bundler.add_object(function))


def _digest(name: str, function: Any) -> str:
    """It depends on this function's code and values alone, and not on the line that starts the solve."""
    with warnings.catch_warnings(action="ignore"):  # Each has been given once.
        _reference(name, function, alone := Bundler(MAX_VALUE_BYTES))
        bundle = alone.build()
    if bundle is None:
        return ""
    files = sorted(each.sha256 for each in bundle.modules.values())
    values = sorted(
        (it.module, it.name, it.fingerprint, b"" if it.module else it.value) for it in bundle.variables
    )
    return short_hash(encode((files, values, bundle.objects)))
