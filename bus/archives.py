"""A whole run in one file: a zip of JSON Lines, whose comment is the SHA-256 of all the bytes before it."""

import os
import re
import tempfile
import zipfile
import zlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from hashlib import sha256
from pathlib import Path
from typing import IO, Any, NamedTuple

import msgspec

from bus.copying import Contents
from bus.header import Header
from contracts.encoding import SCHEMA_VERSION, decode, encode
from contracts.envelopes import MESSAGES, Input, Record
from contracts.errors import InvalidInput
from contracts.holds import Hold
from contracts.log import START, Page
from contracts.pinned import PinnedSpec

FORMAT = 1
MAX_UNPACKED_BYTES = 64 << 30
MAX_LINE_BYTES = 320 << 20  # A page of the log, with every payload at its limit.
_MAX_SMALL_MEMBER_BYTES = 512 << 20

_CHECKSUM_BYTES = 64
_UNREADABLE = (
    zipfile.BadZipFile,
    zlib.error,
    EOFError,
    KeyError,
    NotImplementedError,
    RuntimeError,
    ValueError,
)


class _Format(msgspec.Struct):
    hortus_archive: int


class _Manifest(_Format):
    run: Header


class SourceFile(msgspec.Struct):
    module: str
    content: bytes


class Archive(NamedTuple):
    """`sources` has the files of the user's code, by module."""

    contents: Contents
    sources: dict[str, bytes]


def write(path: Path, contents: Contents, sources: Mapping[str, bytes]) -> None:
    """The file appears whole or not at all."""
    members: dict[str, Iterable[object]] = {
        "manifest.json": [_Manifest(FORMAT, contents.header)],
        "specs.jsonl": contents.specs,
        "sources.jsonl": [SourceFile(*pair) for pair in sources.items()],
        "holds.jsonl": contents.holds,
        "log.jsonl": contents.pages,
        "inputs.jsonl": contents.inputs,
        "evidence.jsonl": contents.records,
        "texts.jsonl": contents.texts,
    }
    try:
        with tempfile.TemporaryDirectory(dir=path.parent, prefix=".hortus-") as folder:
            with (draft := Path(folder, "draft")).open("w+b") as file:
                _pack(file, members)
                checksum = _checksum(file)
                file.write(checksum)
                file.flush()
                os.fsync(file.fileno())
            draft.replace(path)
    except OSError as error:
        raise InvalidInput(
            "cannot_write", f"Cannot write {path}: {error.strerror}. Choose another place."
        ) from None


@contextmanager
def opened(path: Path) -> Iterator[Archive]:
    """Reading runs no code. The streams are good until the block ends."""
    try:
        file = path.open("rb")
    except OSError as error:
        raise InvalidInput("cannot_read", f"Cannot read {path}: {error.strerror}.") from None
    with file:
        with _refusing(path):
            package = zipfile.ZipFile(file)
            run = _manifest(path, package, file).run
            specs = list(_lines(path, package, "specs.jsonl", PinnedSpec))
            if not specs or not re.fullmatch("[0-9a-f]{12}", run.uid) or run.limits is None:
                raise ValueError("it has no run")
            sources = {
                each.module: each.content for each in _lines(path, package, "sources.jsonl", SourceFile)
            }
        contents = Contents(
            header=run,
            specs=specs,
            holds=list(_lines(path, package, "holds.jsonl", Hold)),
            pages=_to_the_end(path, _lines(path, package, "log.jsonl", Page), run),
            inputs=_lines(path, package, "inputs.jsonl", Input),
            records=(
                each for each in _lines(path, package, "evidence.jsonl", None) if isinstance(each, Record)
            ),
            texts=_lines(path, package, "texts.jsonl", str),
        )
        yield Archive(contents, sources)


def _pack(file: IO[bytes], members: Mapping[str, Iterable[object]]) -> None:
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=3) as package:
        package.comment = b"0" * _CHECKSUM_BYTES
        for name, values in members.items():
            with package.open(name, "w", force_zip64=True) as member:
                for value in values:
                    member.write(encode(value) + b"\n")


def _checksum(file: IO[bytes]) -> bytes:
    """Of all but the comment, at whose start it leaves the file."""
    left, digest = file.seek(0, os.SEEK_END) - _CHECKSUM_BYTES, sha256()
    file.seek(0)
    while left > 0 and (block := file.read(min(left, 1 << 20))):
        digest.update(block)
        left -= len(block)
    return digest.hexdigest().encode()


def _manifest(path: Path, package: zipfile.ZipFile, file: IO[bytes]) -> _Manifest:
    # zipfile never gives more of a member than the size that it declares.
    sizes = {member.filename: member.file_size for member in package.infolist()}
    held_in_memory = sum(sizes.get(name, 0) for name in ("specs.jsonl", "sources.jsonl", "holds.jsonl"))
    if sum(sizes.values()) > MAX_UNPACKED_BYTES or held_in_memory > _MAX_SMALL_MEMBER_BYTES:
        raise InvalidInput(
            "archive_too_large", f"{path} unpacks to more than Hortus reads: see the manual's limits."
        )
    if any(
        member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
        for member in package.infolist()
    ):
        raise ValueError("it is packed in another way")
    with package.open("manifest.json") as member:
        text = member.read(1 << 20)
    if (found := msgspec.json.decode(text, type=_Format).hortus_archive) > FORMAT:
        raise InvalidInput(
            "archive_too_new",
            f"{path} has format {found}, and this Hortus reads up to {FORMAT}. Upgrade Hortus.",
        )
    if _checksum(file) != file.read():
        raise ValueError("its checksum does not match")
    manifest = msgspec.json.decode(text, type=_Manifest)
    if manifest.run.schema_version > SCHEMA_VERSION:
        raise InvalidInput("archive_too_new", f"{path} was made by a newer Hortus. Upgrade Hortus.")
    return manifest


def _lines(path: Path, package: zipfile.ZipFile, name: str, shape: Any) -> Iterator[Any]:
    decoder: msgspec.json.Decoder[Any] = MESSAGES if shape is None else msgspec.json.Decoder(shape)
    with _refusing(path), package.open(name) as member:
        while line := member.readline(MAX_LINE_BYTES):
            if not line.endswith(b"\n"):
                raise ValueError(f"a line of {name} has no end within {MAX_LINE_BYTES >> 20} MiB")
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
    except (*_UNREADABLE, OSError, msgspec.MsgspecError) as error:
        if isinstance(error, InvalidInput) and error.code != "malformed_message":
            raise
        raise InvalidInput(
            "archive_damaged",
            f"{path} is no Hortus archive, or was cut short or altered: {str(error).rstrip('.')}. "
            "Export the run again.",
        ) from None
