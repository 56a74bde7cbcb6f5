"""Work that can be divided is committed in parts, so that no command grows with the width of a tick."""

from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

from bus.commit_plan import Commit
from bus.queue import consumer
from contracts.encoding import encode

T = TypeVar("T")


def parts(items: Iterable[T], size: Callable[[T], int]) -> Iterator[list[T]]:
    """A part ends with the item that fills it, and no later item is made until the next part is asked for."""
    part, total = [], 0
    for item in items:
        part.append(item)
        if (total := total + size(item)) >= consumer.PART_BYTES:
            yield part
            part, total = [], 0
    if part:
        yield part


def bytes_of(*outcomes: object) -> int:
    """About how much the outcomes of attempts add to a commit."""
    works = [outcome for outcome in outcomes if isinstance(outcome, Commit)]
    return sum(len(encode(work.messages)) + sum(map(len, work.texts)) for work in works)
