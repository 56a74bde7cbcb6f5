"""Compressing what is stored. A whole page is compressed at once, since its members are much alike."""

import zlib

from contracts.errors import damaged


def pack(data: bytes) -> bytes:
    # Setting up the tables for a large window takes longer than packing a small blob does.
    packer = zlib.compressobj(1, wbits=11, memLevel=2) if len(data) < 2048 else zlib.compressobj(1)
    return packer.compress(data) + packer.flush()


def unpack(blob: bytes) -> bytes:
    try:
        return zlib.decompress(blob)
    except zlib.error:
        raise damaged("holds data that Hortus did not write") from None
