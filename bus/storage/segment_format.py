"""The format of a segment: a file of zstd frames, each of which holds MessagePack. The last frame is its `Index`.

Records are grouped by their turn, and not in the order of their commits. So a trace unpacks one block, and a view
takes space once although its prompt repeats it. Each record keeps its number, from which the order comes back.
"""

from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from hashlib import blake2b
from typing import NamedTuple, TypeVar

import msgspec

from contracts import ids

T = TypeVar("T")

TEXT = -1  # In place of a record's number.
_BLOCK_BYTES = 1 << 20

Span = tuple[int, int]  # A frame's offset and size.
Numbered = tuple[int, bytes]
PageEnds = list[
    tuple[bytes, int]
]  # The id that each page of evidence had, and the count of records to its end.
Block = dict[str, list[Numbered]]  # By subject.


class Index(msgspec.Struct, frozen=True, gc=False):
    """Where each part of a segment lies.

    log: blocks of log pages, each with the log's length after its last page.
    snapshots: each with the log's length at which it was taken.
    blocks: those of records and texts. `with_texts` has the numbers of those that have a text.
    subjects: sorted entries, each with six bytes of a subject's hash and two for the number of its block.
    pages: a frame with the `PageEnds`.
    """

    log: list[tuple[int, Span]]
    snapshots: list[tuple[int, Span]]
    blocks: list[Span]
    with_texts: list[int]
    subjects: bytes
    pages: Span

    def blocks_for(self, subject: str) -> Iterator[Span]:
        """Those that may have it."""
        wanted, entries = _hash(subject), self.subjects
        starts = range(0, len(entries), 8)
        place = 8 * bisect_left(starts, wanted, key=lambda start: entries[start : start + 6])
        while entries.startswith(wanted, place):
            yield self.blocks[int.from_bytes(entries[place + 6 : place + 8])]
            place += 8


class Segment(msgspec.Struct, frozen=True, gc=False, array_like=True):
    """What Redis knows of a segment. `length` and `last_page` say how far it and those before it reach."""

    name: str
    index: Span
    length: int
    last_page: str
    first_snapshot: int = 0


class Parts(NamedTuple):
    """`subjects` has each turn's records, and each text after the first turn that names it."""

    log: Sequence[Numbered]
    snapshots: Sequence[Numbered]
    subjects: Mapping[str, list[Numbered]]
    pages: PageEnds


def subject_of(key: str) -> str:
    """What a record or a text is filed under."""
    return key if key.startswith("text:") else ids.turn_of(key.partition(":")[2])


def packed(parts: Parts) -> tuple[bytes, Span]:
    """The file, and where its index is."""
    from zstandard import ZstdCompressor

    file, compressor = bytearray(), ZstdCompressor(level=3, write_checksum=True)

    def add(value: object) -> Span:
        offset = len(file)
        file.extend(compressor.compress(msgspec.msgpack.encode(value)))
        return offset, len(file) - offset

    blocks = list(map(dict, _in_blocks(parts.subjects.items(), _size)))
    subjects = sorted(
        _hash(subject) + number.to_bytes(2) for number, block in enumerate(blocks) for subject in block
    )
    index = Index(
        log=[(pages[-1][0], add(pages)) for pages in _in_blocks(parts.log, lambda page: len(page[1]))],
        snapshots=[(length, add(snapshot)) for length, snapshot in parts.snapshots],
        blocks=list(map(add, blocks)),
        with_texts=[n for n, block in enumerate(blocks) if any(it[0][0] == TEXT for it in block.values())],
        subjects=b"".join(subjects),
        pages=add(parts.pages),
    )
    span = add(index)
    return bytes(file), span


def unpacked(frame: bytes, shape: type[T]) -> T:
    """Raises ValueError unless the frame is whole and of that shape."""
    from zstandard import ZstdDecompressor, ZstdError

    try:
        stream = (
            ZstdDecompressor().decompressobj()
        )  # Unlike `decompress`, it trusts no size that the frame states.
        data = stream.decompress(frame)
        if not stream.eof:
            raise ValueError("The frame is cut short.")
        return msgspec.msgpack.decode(data, type=shape)
    except (ZstdError, msgspec.MsgspecError) as error:
        raise ValueError(str(error)) from None


def _in_blocks(values: Iterable[T], size_of: Callable[[T], int]) -> Iterator[list[T]]:
    block, size = [], 0
    for value in values:
        block.append(value)
        if (size := size + size_of(value)) >= _BLOCK_BYTES:
            yield block
            block, size = [], 0
    if block:
        yield block


def _size(subject: tuple[str, list[Numbered]]) -> int:
    return sum(len(data) for _, data in subject[1])


def _hash(subject: str) -> bytes:
    return blake2b(subject.encode(errors="replace"), digest_size=6).digest()
