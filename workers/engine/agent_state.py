"""What the log says about each agent: its turns, its messages, its memories and its state."""

from bisect import bisect_right
from collections.abc import Sequence
from typing import Any, NamedTuple

from msgspec import Struct, field

from contracts.log import LoggedEvent
from contracts.messages import AgentMessage, MemoryItem

MESSAGES_SHOWN = 20


class Letter(Struct, frozen=True, array_like=True):
    length: int  # Of the log, once the message was in it.
    message: AgentMessage


class Mailbox(Struct, array_like=True):
    """Counts every letter, and keeps the latest. A reader's mark is the number of letters that it has seen."""

    letters: list[Letter] = field(default_factory=list)
    total: int = 0

    def add(self, letter: Letter, *, keep: int) -> None:
        self.letters.append(letter)
        self.total += 1
        if len(self.letters) > 2 * keep:
            del self.letters[:-keep]

    def mark_at(self, length: int) -> int:
        """The mark of a reader that saw the log at `length`."""
        later = len(self.letters) - bisect_right(self.letters, length, key=lambda letter: letter.length)
        return self.total - later

    def latest(self, count: int) -> list[Letter]:
        return self.letters[-count:] if count > 0 else []


class AgentState(Struct, array_like=True):
    """`last_turn` is the event that opened the agent's latest turn, and `events` counts all its own."""

    history: int
    turn: int = 0
    last_turn: LoggedEvent | None = None
    events: int = 0
    recent: list[LoggedEvent] = field(default_factory=list)
    memories: list[MemoryItem] = field(default_factory=list)
    inbox: Mailbox = field(default_factory=Mailbox)
    inbox_mark: int = 0
    broadcast_mark: int = 0
    own_broadcasts: int = 0
    state: dict[str, Any] = field(default_factory=dict)

    def note(self, event: LoggedEvent, broadcasts: Mailbox) -> None:
        self.events += 1
        self.recent.append(event)
        if len(self.recent) > self.history:
            del self.recent[0]
        if event.observed is None:
            return
        self.turn += 1
        self.last_turn = event
        # Only what the agent was shown is read: mail that came while it thought waits for its next turn.
        if self.inbox.letters:
            self.inbox_mark = self.inbox.mark_at(event.observed)
            self.inbox.letters = self.inbox.latest(self.inbox.total - self.inbox_mark)
        if broadcasts.total:
            self.broadcast_mark = broadcasts.mark_at(event.observed)
            self.own_broadcasts = 0

    def unread(self, broadcasts: Mailbox) -> int:
        return (
            self.inbox.total - self.inbox_mark + broadcasts.total - self.broadcast_mark - self.own_broadcasts
        )

    def mail(self, actor_id: str, broadcasts: Mailbox) -> tuple[AgentMessage, ...]:
        """The latest unread messages, oldest first. If there are too many, direct ones are preferred."""
        direct = self.inbox.latest(min(self.inbox.total - self.inbox_mark, MESSAGES_SHOWN))
        room = MESSAGES_SHOWN - len(direct)
        heard = broadcasts.latest(min(broadcasts.total - self.broadcast_mark, room + self.own_broadcasts))
        others = [letter for letter in heard if letter.message.sender != actor_id]
        shown = direct + others[max(0, len(others) - room) :]
        return tuple(letter.message for letter in sorted(shown, key=lambda letter: letter.length))


class Past(NamedTuple):
    """What the log has of an agent as its turn begins: its state as JSON, and its notes."""

    state: bytes = b"{}"
    notes: Sequence[MemoryItem] = ()
