"""The files that a run stored, for a person to list, compare with today's and write out."""

import difflib
import zlib
from collections.abc import Iterable, Mapping
from hashlib import sha256
from itertools import takewhile
from pathlib import Path
from typing import Literal, NamedTuple

import msgspec

from bus.storage.specs import bundles_of
from contracts.bundle import NOTEBOOK
from contracts.errors import InvalidInput
from contracts.evaluators import StoredSource
from contracts.stored_spec import StoredSpec
from workers.executor.evaluate import Evaluate
from workers.usercode.loader import has_hash


class StoredFile(NamedTuple):
    """`source` is None for a file that was too large to store, or seemed to hold a secret."""

    module: str
    file: str
    sha256: str
    source: bytes | None

    def today(self) -> Literal["same", "changed", "gone", "no file"]:
        if self.file == NOTEBOOK:
            return "no file"
        if not Path(self.file).is_file():
            return "gone"
        return "same" if has_hash(self.file, self.sha256) else "changed"

    def diff(self) -> str:
        if (today := self.today()) in ("same", "no file"):
            return ""
        if today == "gone" or self.source is None:
            return f"{self.file} {'is gone' if today == 'gone' else 'has changed, and was not stored'}.\n"
        old, new = (text.decode(errors="replace") for text in (self.source, Path(self.file).read_bytes()))
        lines = difflib.unified_diff(
            old.splitlines(), new.splitlines(), f"{self.file} (stored)", f"{self.file} (today)", lineterm=""
        )
        return "\n".join(list(lines) or [f"{self.file} differs only in the ends of its lines."]) + "\n"


class Stored(NamedTuple):
    """`values` names the variables that the run carries. `packages` has the versions that it began with."""

    files: list[StoredFile]
    values: list[str]
    packages: dict[str, str]


def read(spec: StoredSpec) -> Stored:
    bundles, files = list(bundles_of(spec).values()), list[StoredFile]()
    for source in evaluator_sources(spec):
        if carried := source.carried():
            bundles.append(carried.bundle)
        else:
            hashes = source.hashes()
            files += (
                StoredFile(_module_of(Path(file), source), file, hashes[file], zlib.decompress(data))
                for file, data in source.files.items()
            )
    for bundle in bundles:
        files += (StoredFile(name, it.file, it.sha256, it.source) for name, it in bundle.modules.items())
    values = {
        f"{each.module}.{each.name}"
        for bundle in bundles
        for each in bundle.variables
        if each.module and each.value and not (each.is_definition or _is_name(each.value))
    }
    packages = {name: version for bundle in bundles for name, version in bundle.packages.items()}
    return Stored(list(dict.fromkeys(files)), sorted(values), packages)


def write(files: Iterable[StoredFile], folder: Path) -> list[str]:
    """Write each file where its module's name leads. A file that holds something else is never replaced."""
    wanted: dict[Path, bytes] = {}
    for each in files:
        if each.source is not None:
            wanted[free_place(wanted, folder, each.module, each.file, each.source)] = each.source
    try:
        for path, source in wanted.items():
            if path.exists() and path.read_bytes() != source:
                raise InvalidInput("cannot_write", f"{path} exists and differs. Name an empty folder.")
        write_files(wanted)
    except OSError as error:
        raise InvalidInput("cannot_write", f"{folder} cannot be written: {error.strerror}.") from None
    return list(map(str, wanted))


def free_place(taken: Mapping[Path, bytes], folder: Path, module: str, file: str, source: bytes) -> Path:
    """A fork's policy may have another version of a module, which then gets a folder of its own."""
    place = place_of(module, file)
    is_free = taken.get(folder / place, source) == source
    return folder / place if is_free else folder / sha256(source).hexdigest()[:16] / place


def place_of(module: str, file: str) -> Path:
    """From the module's name alone, so that an archive cannot choose where its files go."""
    parts = module.split(".")
    if not all(part.isprintable() and 0 < len(part.encode()) < 250 and "/" not in part for part in parts):
        raise InvalidInput(
            "archive_damaged",
            f"The archive was altered: no module can be named {module!r:.60}. Export the run again.",
        )
    return (
        Path(*parts, "__init__.py") if file.endswith("/__init__.py") else Path(*parts[:-1], f"{parts[-1]}.py")
    )


def write_files(files: Mapping[Path, bytes]) -> None:
    for file, content in files.items():
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content)


def evaluator_sources(spec: StoredSpec) -> list[StoredSource]:
    tools = (code.config for code in spec.codes() if code.refers_to(Evaluate))
    return [source for config in tools for source in msgspec.convert(config, Evaluate).sources.values()]


def _module_of(file: Path, source: StoredSource) -> str:
    packages = takewhile(lambda folder: str(folder / "__init__.py") in source.files, file.parents)
    names = [folder.name for folder in packages][::-1]
    return ".".join(names if file.stem == "__init__" else [*names, file.stem.replace(".", "_")])


def _is_name(value: bytes) -> bool:
    """Whether a carried value only names a module or something in one."""
    tree = msgspec.msgpack.decode(value)
    return isinstance(tree, list) and tree[0] in ("module", "named")
