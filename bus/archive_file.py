"""The archive format: a zip of JSON Lines, whose comment is the SHA-256 of all the bytes before it.

The runs that belong to the first, such as a study's episodes, have the same members in `runs/1/`, `runs/2/` and so
on. Only the code is there once for all.
"""

import io
import os
import re
import struct
import zipfile
import zlib
from collections import Counter
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from hashlib import sha256
from itertools import chain, count, takewhile
from math import isfinite
from pathlib import Path
from typing import IO, Any, Literal, NamedTuple, cast

import msgspec

from bus.copy import Contents, Snapshot
from bus.storage.headers import Header
from bus.storage.specs import bundles_of
from bus.whole_file import whole_file
from contracts import ids
from contracts.bundle import Bundle
from contracts.encoding import decode, encode, require_known_version
from contracts.errors import InvalidInput
from contracts.holds import Hold
from contracts.log import START, Metric, Page
from contracts.records import Answered, Attempted, Called, Decided, Embedded, Input, Observed, Returned
from contracts.spec import Limits
from contracts.stored_spec import StoredSpec

FORMAT = 2  # It adds `code.jsonl`. A run of format 1 is still written as format 1.
MAX_UNPACKED_BYTES = 64 << 30
MAX_LINE_BYTES = 320 << 20  # A page of the log, with every payload at its limit.
MAX_HELD_BYTES = 512 << 20

_HELD_IN_MEMORY = ("specs.jsonl", "code.jsonl", "sources.jsonl", "holds.jsonl")
_CHECKSUM_BYTES = 64
_BUFFER_BYTES = 1 << 18
_UNREADABLE = (
    *(zipfile.BadZipFile, zlib.error, struct.error, msgspec.MsgspecError),
    *(EOFError, KeyError, OSError, OverflowError, RuntimeError, ValueError),
)

_Record = Observed | Attempted | Decided | Called | Returned | Answered | Embedded
_Metric = tuple[int, str, float | Literal["nan", "inf", "-inf"]]


class _Format(msgspec.Struct):
    hortus_archive: int


class _Manifest(_Format):
    run: Header


class SourceFile(msgspec.Struct):
    module: str
    content: bytes


class Archive(NamedTuple):
    """`sources` has the user's files, by module, for a run of format 1. Later ones have them in their bundles.

    `metrics` is None if the archive has none, which does not mean that its world has none.
    `descendants` are the runs that belong to it, each after its own parent.
    """

    contents: Contents
    sources: dict[str, bytes]
    metrics: Iterable[Metric] | None
    descendants: Iterable["Archive"] = ()


def write(path: Path, archive: Archive) -> None:
    """The file appears whole or not at all."""
    with whole_file(path) as file:
        _pack(path, file, _all_members(archive))
        file.write(_checksum(file))


@contextmanager
def opened(path: Path) -> Iterator[Archive]:
    """Reading an archive runs no code. Its streams can be read until the block ends."""
    try:
        file = path.open("rb")
    except OSError as error:
        raise InvalidInput(
            "cannot_read", f"Cannot read {path}: {error.strerror}. Name a file that `hortus export` wrote."
        ) from None
    with file:
        with _refusing(path):
            package = zipfile.ZipFile(file)
            _require_readable(path, package, file)
            names = set(package.namelist())
            code = _lines(path, package, "code.jsonl", Bundle) if "code.jsonl" in names else ()
            read = partial(_read, path, package, names, {each.key(): each for each in code})
        folders = takewhile(lambda folder: f"{folder}manifest.json" in names, map(_folder, count(1)))
        yield read("")._replace(descendants=map(read, folders))


def _folder(number: int) -> str:
    return f"runs/{number}/" if number else ""


def _all_members(archive: Archive) -> Iterator[tuple[str, Iterable[object]]]:
    bundles: dict[str, Bundle] = {}
    for number, (contents, sources, metrics, _) in enumerate(chain([archive], archive.descendants)):
        members: dict[str, Iterable[object]] = {
            "manifest.json": [_Manifest(contents.header.schema_version, contents.header)],
            "specs.jsonl": [spec.without_bundles() for spec in contents.specs],
            "sources.jsonl": [SourceFile(*pair) for pair in sources.items()],
            "holds.jsonl": contents.holds,
            "log.jsonl": contents.pages,
            "inputs.jsonl": contents.inputs,
            "evidence.jsonl": contents.records,
            "texts.jsonl": contents.texts,
            # One that is too large must not stop the export. In base64 it grows by a third.
            "snapshots.jsonl": (
                each for each in contents.snapshots if len(each.content) < MAX_LINE_BYTES // 2
            ),
        }
        if metrics is not None:  # JSON has no number for NaN or infinity.
            members["metrics.jsonl"] = (
                (tick, name, value if isfinite(value) else str(value)) for tick, name, value in metrics
            )
        bundles |= {key: each for spec in contents.specs for key, each in bundles_of(spec).items()}
        yield from ((_folder(number) + name, values) for name, values in members.items())
    yield "code.jsonl", bundles.values()


def _read(
    path: Path, package: zipfile.ZipFile, names: Container[str], bundles: Mapping[str, Bundle], folder: str
) -> Archive:
    def lines(name: str, shape: Any) -> Iterator[Any]:
        return _lines(path, package, folder + name, shape)

    with _refusing(path):
        run = msgspec.json.decode(_manifest(package, folder), type=_Manifest).run
        require_known_version(run.schema_version)
        specs = [spec.with_bundles(bundles.__getitem__) for spec in lines("specs.jsonl", StoredSpec)]
        holds = list(lines("holds.jsonl", Hold))
        _require_one_run(run, specs, holds)
        sources = {each.module: each.content for each in lines("sources.jsonl", SourceFile)}
    contents = Contents(
        header=run,
        specs=specs,
        holds=holds,
        pages=_to_the_end(path, lines("log.jsonl", Page), run),
        inputs=lines("inputs.jsonl", Input),
        records=lines("evidence.jsonl", _Record),
        texts=lines("texts.jsonl", str),
        snapshots=lines("snapshots.jsonl", Snapshot) if f"{folder}snapshots.jsonl" in names else (),
    )
    metrics = ((tick, name, float(value)) for tick, name, value in lines("metrics.jsonl", _Metric))
    return Archive(contents, sources, metrics if f"{folder}metrics.jsonl" in names else None)


def _pack(path: Path, file: IO[bytes], members: Iterable[tuple[str, Iterable[object]]]) -> None:
    """It writes nothing that `opened` would refuse."""
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=3) as package:
        package.comment = b"0" * _CHECKSUM_BYTES
        for name, values in members:
            with io.BufferedWriter(
                cast(Any, package.open(name, "w", force_zip64=True)), _BUFFER_BYTES
            ) as member:
                for line in map(encode, values):
                    if len(line) >= MAX_LINE_BYTES:
                        raise _too_large(path, f"a line of {name}", MAX_LINE_BYTES)
                    member.write(line + b"\n")
        _require_within_limits(path, package)


def _checksum(file: IO[bytes]) -> bytes:
    """The checksum of all but the comment. It leaves the file at the start of the comment."""
    left, digest = file.seek(0, os.SEEK_END) - _CHECKSUM_BYTES, sha256()
    file.seek(0)
    while left > 0 and (block := file.read(min(left, 1 << 20))):
        digest.update(block)
        left -= len(block)
    return digest.hexdigest().encode()


def _manifest(package: zipfile.ZipFile, folder: str) -> bytes:
    with _member(package, f"{folder}manifest.json") as member:
        return member.read(1 << 20)


def _require_readable(path: Path, package: zipfile.ZipFile, file: IO[bytes]) -> None:
    """The format is read first, since another may have other limits and another checksum."""
    if (found := msgspec.json.decode(_manifest(package, ""), type=_Format).hortus_archive) > FORMAT:
        raise InvalidInput(
            "archive_too_new",
            f"{path} has format {found}, and this Hortus reads up to {FORMAT}. Upgrade Hortus.",
        )
    _require_within_limits(path, package)
    if _checksum(file) != file.read():
        raise ValueError("its checksum does not match")


def _require_within_limits(path: Path, package: zipfile.ZipFile) -> None:
    # zipfile never gives more of a member than the size that it declares.
    sizes = {member.filename: member.file_size for member in package.infolist()}
    if sum(sizes.values()) > MAX_UNPACKED_BYTES:
        raise _too_large(path, "the run", MAX_UNPACKED_BYTES)
    held = Counter[str]()  # One run is read at a time.
    for name, size in sizes.items():
        folder, _, member = name.rpartition("/")
        held[folder] += size if member in _HELD_IN_MEMORY else 0
    if max(held.values()) > MAX_HELD_BYTES:
        raise _too_large(path, "its specs, sources and holds", MAX_HELD_BYTES)


def _too_large(path: Path, what: str, limit: int) -> InvalidInput:
    size = f"{limit >> 30} GiB" if limit >> 30 else f"{limit >> 20} MiB"
    return InvalidInput(
        "archive_too_large",
        f"{path} is too large: unpacked, {what} would pass the limit of {size}. "
        "Share the run's server instead, or export a fork that ends earlier.",
    )


def _require_one_run(run: Header, specs: Sequence[StoredSpec], holds: Iterable[Hold]) -> None:
    msgspec.json.decode(run.limits_json, type=Limits)
    if not specs or not re.fullmatch("[0-9a-f]{12}", run.uid):
        raise ValueError("it has no run")
    if any(ids.uid_of(hold.id) != run.uid for hold in holds):
        raise ValueError("it has a hold of another run")
    for spec in specs:
        is_linked = set(spec.agents.values()) <= set(range(len(spec.profiles))) and all(
            profile.policy in range(len(spec.policies)) and spec.schemas.keys() >= set(profile.tools)
            for profile in spec.profiles
        )
        if (
            not spec.agents
            or not is_linked
            or not set(filter(None, (spec.code, spec.policy_code))) <= set(spec.bundles or ())
        ):
            raise ValueError("its spec lacks a part")


def _member(package: zipfile.ZipFile, name: str) -> IO[bytes]:
    # With the other methods, zipfile unpacks more at a time than it was asked for.
    if package.getinfo(name).compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise ValueError("it is packed in another way")
    return package.open(name)


def _lines(path: Path, package: zipfile.ZipFile, name: str, shape: Any) -> Iterator[Any]:
    decoder: msgspec.json.Decoder[Any] = msgspec.json.Decoder(shape)
    with _refusing(path), io.BufferedReader(cast(Any, _member(package, name)), _BUFFER_BYTES) as member:
        while line := member.readline(MAX_LINE_BYTES):
            if len(line) == MAX_LINE_BYTES and not line.endswith(b"\n"):
                raise _too_large(path, f"a line of {name}", MAX_LINE_BYTES)
            yield decode(line, decoder)


def _to_the_end(path: Path, pages: Iterable[Page], run: Header) -> Iterator[Page]:
    end = START
    for page in pages:
        end = page.end
        yield page
    if end != run.position:
        with _refusing(path):
            raise ValueError("its log ends early")


@contextmanager
def _refusing(path: Path) -> Iterator[None]:
    try:
        yield
    except _UNREADABLE as error:
        code = error.code if isinstance(error, InvalidInput) else ""
        if code == "schema_too_new":
            raise InvalidInput(
                "archive_too_new", f"{path} was made by a newer Hortus. Upgrade Hortus."
            ) from None
        if code.startswith("archive_"):
            raise
        raise InvalidInput(
            "archive_damaged",
            f"{path} is no Hortus archive, or was cut short or altered: {str(error).rstrip('.')}. "
            "Export the run again.",
        ) from None
