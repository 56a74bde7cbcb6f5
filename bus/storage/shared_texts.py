"""Storing requests so that what they have in common takes space once.

Each long message is a text, under its hash. A list of messages is cut into blocks from its start, and each full
block is a text too, which names the block before it. So a step of a chat adds the same few bytes however long the
chat has grown, within a turn or from one turn to the next.
"""

from collections.abc import Callable, Mapping
from functools import lru_cache, partial
from typing import Any

import msgspec

from bus.connection.store import Store
from bus.storage import evidence
from contracts.encoding import encode
from contracts.steps import Items

_BLOCK = 8
_LONGEST_INLINE = 120
_LISTS = msgspec.json.Decoder(list[msgspec.Raw])


class SharedTexts:
    """`unsent` has the texts that must be committed with the next record. `clean` takes secrets out of JSON."""

    def __init__(self) -> None:
        self.unsent: list[str] = []
        self._references: dict[bytes, str] = {}

    def stored(
        self, fields: Mapping[str, msgspec.Raw], clean: Callable[[bytes], str]
    ) -> dict[str, str | Items]:
        return {name: self._value(bytes(value), clean) for name, value in fields.items()}

    def _value(self, data: bytes, clean: Callable[[bytes], str]) -> str | Items:
        if len(data) <= _LONGEST_INLINE or not data.startswith(b"["):
            return self._reference(data, clean)
        references, earlier = [self._reference(bytes(item), clean) for item in _LISTS.decode(data)], None
        in_blocks = len(references) // _BLOCK * _BLOCK
        for first in range(0, in_blocks, _BLOCK):
            block = encode(Items(earlier, references[first : first + _BLOCK]))
            earlier = self._reference(block, bytes.decode, longest_inline=0)
        return Items(earlier, references[in_blocks:])

    def _reference(
        self, data: bytes, clean: Callable[[bytes], str], longest_inline: int = _LONGEST_INLINE
    ) -> str:
        if (reference := self._references.get(data)) is None:
            reference = text = clean(data)
            if len(text) > longest_inline:
                reference = evidence.text_key(text)
                self.unsent.append(text)
            self._references[data] = reference
        return reference


class TextReader:
    """Puts a run's requests together again. It keeps the texts that it read last."""

    def __init__(self, store: Store, uid: str) -> None:
        self.text = lru_cache(maxsize=4096)(partial(evidence.text, store, uid))

    def request(self, fields: Mapping[str, str | Items]) -> dict[str, Any]:
        return {name: self._value(stored) for name, stored in fields.items()}

    def _value(self, stored: str | Items) -> Any:
        if isinstance(stored, str):
            return json_or_text(self.text(stored) if stored.startswith("text:") else stored)
        blocks = [stored]
        while earlier := blocks[-1].earlier:
            blocks.append(msgspec.json.decode(self.text(earlier), type=Items))
        return [self._value(item) for block in reversed(blocks) for item in block.last]


def json_or_text(text: str) -> Any:
    try:
        return msgspec.json.decode(text)
    except (msgspec.DecodeError, RecursionError):
        return text
