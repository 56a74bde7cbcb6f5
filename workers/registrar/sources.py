"""Reads a user's file, and the user's modules that it imports, into one stored source."""

import ast
import warnings
import zlib
from collections.abc import Iterable, Iterator
from itertools import takewhile
from pathlib import Path

from contracts.errors import InvalidInput
from contracts.evaluators import MAX_PACKED_BYTES, MAX_SOURCE_BYTES, StoredSource, too_large


def gather(path: Path, working_dir: str, also: Iterable[str] = ()) -> StoredSource:
    """Reads the file and its imports. `also` lists modules that were found only by running the file."""
    packages = list(takewhile(Path.is_file, (folder / "__init__.py" for folder in path.parents)))
    roots = {path.parent, path.parents[len(packages)]}
    files: dict[Path, bytes] = {}
    waiting, room = [*map(Path, also), *packages, path], MAX_SOURCE_BYTES
    while waiting:
        if (file := waiting.pop()) not in files:
            files[file] = _read(file, room + 1)
            if (room := room - len(files[file])) < 0:
                raise too_large(str(path))
            waiting += _imported_by(file, files[file], roots)
    packed = {str(file): zlib.compress(files[file]) for file in sorted(files)}
    if sum(map(len, packed.values())) > MAX_PACKED_BYTES:
        raise too_large(str(path))
    return StoredSource(path=str(path), working_dir=working_dir, files=packed)


def tree_of(source: StoredSource) -> ast.Module:
    if carried := source.carried():
        own = (each.source for each in carried.bundle.modules.values() if each.file == source.path)
        return _parse(source.path, next(own, None) or b"")
    return _parse(source.path, zlib.decompress(source.files[source.path]))


def _read(file: Path, most_bytes: int) -> bytes:
    try:
        with file.open("rb") as stream:
            return stream.read(most_bytes)
    except OSError as error:
        raise InvalidInput(
            "unreadable_file", f"The registrar cannot read {file}: {error.strerror}."
        ) from None


def _parse(path: str, data: bytes) -> ast.Module:
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(data, path)
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        line = getattr(error, "lineno", None)
        place = f"{path}, line {line}" if line else path
        cause = str(getattr(error, "msg", error))
        is_encoding = any(word in cause for word in ("null bytes", "decode", "encoding"))
        remedy = "Save it as Python source in UTF-8." if is_encoding else "Mend it, and register it again."
        raise InvalidInput("syntax_error", f"{place}: SyntaxError: {cause}. {remedy}") from None


def _imported_by(file: Path, data: bytes, roots: set[Path]) -> Iterator[Path]:
    """Yields the files that a file imports, even inside functions, since those need a stored copy too."""
    try:
        tree = _parse(str(file), data)
    except InvalidInput:  # It may never be imported. If it is, the import reports the error.
        return
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from _modules(roots, [alias.name for alias in node.names])
        elif isinstance(node, ast.ImportFrom):
            folders = file.parents[node.level - 1 : node.level] if node.level else roots
            prefix = f"{node.module}." if node.module else ""
            yield from _modules(folders, [prefix + alias.name for alias in node.names])


def _modules(folders: Iterable[Path], names: list[str]) -> Iterator[Path]:
    for folder in folders:
        for name in names:
            stem = folder
            for part in name.split("."):
                stem /= part
                yield from filter(Path.is_file, (stem / "__init__.py", stem.with_name(f"{part}.py")))
