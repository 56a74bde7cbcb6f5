"""Which memories an agent is shown: those that share the rarest words with its situation, then the latest.

Scores are whole numbers and ties go to the newer memory, so the choice is the same on every machine.
"""

import re
from collections import Counter
from collections.abc import Sequence

from contracts.messages import MemoryItem

# A word leads only to its latest memories, which keeps a recall as cheap in a long run as in a short one.
_CANDIDATES_PER_WORD = 16
# Chinese and Japanese put no spaces between words, so there each character counts as one.
_WORD = re.compile(r"[\u3040-\u30ff\u4e00-\u9fff]|[^\W_\u3040-\u30ff\u4e00-\u9fff]+")


def _words(text: str) -> set[str]:
    return set(_WORD.findall(text.casefold()))


class MemoryIndex:
    """An index of one agent's memories, which only ever grow."""

    def __init__(self) -> None:
        self._places: dict[str, list[int]] = {}
        self._indexed = 0

    def choose(self, memories: Sequence[MemoryItem], situation: str, count: int) -> tuple[MemoryItem, ...]:
        """Oldest first."""
        return tuple(memories[place] for place in sorted(self._best(memories, situation, count)))

    def ranked(self, memories: Sequence[MemoryItem], situation: str, count: int) -> list[MemoryItem]:
        """Best first."""
        return [memories[place] for place in self._best(memories, situation, count)]

    def _best(self, memories: Sequence[MemoryItem], situation: str, count: int) -> list[int]:
        for place in range(self._indexed, len(memories)):
            for word in _words(memories[place].text):
                self._places.setdefault(word, []).append(place)
        self._indexed = len(memories)

        scores = Counter(dict.fromkeys(range(len(memories))[-count:], 0))
        for word in _words(situation) & self._places.keys():
            places = self._places[word]
            for place in places[-_CANDIDATES_PER_WORD:]:
                scores[place] += 1_000_000 // len(places)
        return sorted(scores, key=lambda place: (scores[place], place), reverse=True)[:count]
