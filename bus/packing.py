"""Stored blobs are compressed a batch at a time, since a batch's members are much alike."""

import zlib

from contracts.errors import DatabaseError


def pack(data: bytes) -> bytes:
    return zlib.compress(data, level=1)


def unpack(blob: bytes) -> bytes:
    try:
        return zlib.decompress(blob)
    except zlib.error:
        raise damaged("holds data that Hortus did not write") from None


def damaged(how: str) -> DatabaseError:
    return DatabaseError(
        "store_damaged",
        f"The run cannot be read: the store {how}. Keys were deleted, evicted or altered. "
        "Restore the server from a backup, or remove the run with `hortus rm`.",
    )
