"""The fold: all that is true of a run at one position of its log."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from math import inf
from typing import Any

import msgspec

from contracts import ids, log
from contracts.errors import InvalidInput
from contracts.log import LoggedEvent, Page, Position, chain
from contracts.messages import AgentMessage, MemoryItem
from contracts.pinned import PinnedSpec
from contracts.world import Context, Event
from workers.engine.builtins import Remember, SendMessage
from workers.engine.minds import MESSAGES_SHOWN, Letter, Mailbox, Mind
from workers.engine.recall import Recall
from workers.engine.rules import Rules

_MESSAGES = msgspec.json.Decoder(SendMessage)
_MEMORIES = msgspec.json.Decoder(Remember)


class Diverged(Exception):
    """A page does not continue this projection: one of them is from a log that no longer exists."""


class Ledger(msgspec.Struct):
    """The runtime's share of a projection; the world's state is the rest.

    changed_at: in free mode, the revision at which each of the world's keys last changed.
    all_changed_at: the revision of the last event that named no keys.
    """

    minds: dict[str, Mind]
    length: int = 0
    digest: bytes = bytes.fromhex(log.START.digest)
    tick: int = 0
    world_revision: int = 0
    decisions: int = 0
    decisions_before_tick: int = 0
    passes: int = 0
    inputs: int = 0
    done: bool = False
    broadcasts: Mailbox = msgspec.field(default_factory=Mailbox)
    changed_at: dict[str, int] = {}
    all_changed_at: int = 0


class Projection:
    def __init__(
        self, uid: str, spec: PinnedSpec, rules: Rules, saved: tuple[Ledger, Any] | None = None
    ) -> None:
        self.uid, self.spec, self.rules = uid, spec, rules
        self.world = rules.world_at(saved[0].tick if saved else 0)
        self.agents = tuple(spec.agents)
        self.seats = {actor_id: seat for seat, actor_id in enumerate(self.agents)}
        self.recalls: defaultdict[str, Recall] = defaultdict(Recall)
        self.is_free = spec.mode == "free"
        wakings = {profile.wake for profile in spec.profiles}
        self.all_always_due = wakings == {"tick"} and not rules.overrides("active")
        self._all_can_sleep = wakings == {"message"}
        self._outside_kinds = {
            log.TOOL_RESULT,
            *(name.upper() + log.REJECTED_SUFFIX for name in spec.outside),
        }
        self._input_prefix = ids.input_id(uid, 0)[:-1]
        self.ledger = (
            saved[0] if saved else Ledger({id: Mind(spec.profile(id).history) for id in self.agents})
        )
        self.state = saved[1] if saved else self._initial_state()

    def forget_agents(self) -> "Projection":
        """For a fold that is wanted only for the world's state and the digest. It can no longer observe."""
        self.ledger.minds = {}
        return self

    @property
    def position(self) -> Position:
        return Position(self.ledger.length, self.ledger.digest.hex())

    @property
    def is_over(self) -> bool:
        return self.ledger.done or (
            self.spec.max_ticks is not None and self.ledger.tick >= self.spec.max_ticks
        )

    @property
    def is_asleep(self) -> bool:
        """Whether only input from outside can make anything happen. A run with an end plays on to it."""
        return (
            self._all_can_sleep and self.spec.max_ticks is None and not any(map(self._is_awake, self.agents))
        )

    @property
    def turns_left(self) -> float:
        """In free mode, how many more turns the run has room for."""
        if self.spec.max_ticks is None:
            return inf
        ledger = self.ledger
        return (
            (self.spec.max_ticks - ledger.tick) * len(self.agents)
            - ledger.decisions
            + ledger.decisions_before_tick
        )

    def context(self, actor_id: str, method: str) -> Context:
        return Context(
            self.agents, actor_id, self.ledger.tick, f"{self.spec.seed}:{method}:{self.ledger.length}"
        )

    def request_id(self, actor_id: str) -> str:
        """The id of the agent's next turn."""
        return ids.turn_id(self.uid, seat=self.seats[actor_id], turn=self.ledger.minds[actor_id].turn)

    def due(self) -> Sequence[str]:
        """The agents that owe a turn, in the spec's order. In lockstep this is the tick's roster."""
        if self.is_over:
            return ()
        if self.all_always_due:
            return self.agents
        return list(filter(self._is_awake, sorted(self.active(), key=self.seats.__getitem__)))

    def is_active(self, actor_id: str) -> bool:
        """Asked for each call of a free run, so it leaves the checking of the world's answer to `active`."""
        return actor_id in self.world.active(self.state, self.context(ids.WORLD, "active"))

    def active(self) -> set[str]:
        chosen = self.world.active(self.state, self.context(ids.WORLD, "active"))
        active = {None} if chosen is None or isinstance(chosen, str) else set(chosen)
        if not active <= self.seats.keys():
            raise InvalidInput(
                "invalid_world",
                f"{self.rules.place('active')} gave {chosen!r:.200}. Return a list of agents' ids.",
            )
        return active  # type: ignore[return-value]

    def fold_page(self, page: Page) -> None:
        if page.start != self.position or chain(self.ledger.digest, *page.events).hex() != page.end.digest:
            raise Diverged
        self._apply(page.events)
        self.ledger.digest = bytes.fromhex(page.end.digest)

    def fold(self, event: LoggedEvent) -> None:
        self.ledger.digest = chain(self.ledger.digest, event)
        self._apply((event,))

    def _apply(self, events: Sequence[LoggedEvent]) -> None:
        """Every event of every run passes here several times, so the common case makes few calls."""
        ledger, minds, decoded = self.ledger, self.ledger.minds, self.rules.event
        for event in events:
            ledger.length += 1
            if event.observed is not None:
                ledger.decisions += 1
            elif event.request_id.startswith(self._input_prefix):
                ledger.inputs = int(event.request_id.rpartition("-")[2])
            if (mind := minds.get(event.actor_id)) is not None:
                mind.note(event, ledger.broadcasts)
            if not event.version:
                self._apply_runtime_event(event, mind)
                continue
            happened, ledger.world_revision = decoded(event), event.world_revision
            if self.is_free:
                self._note_changes(happened, event.actor_id)
            evolved = self.world.evolve(self.state, happened, event.actor_id)
            if evolved is None and self.state is not None:
                raise InvalidInput(
                    "invalid_world", f"{self.rules.place('evolve')} returned None. Return the state."
                )
            self.state = evolved

    def _apply_runtime_event(self, event: LoggedEvent, mind: Mind | None) -> None:
        ledger = self.ledger
        if event.kind == log.TICK_ENDED:
            ledger.tick += 1
            self.world = self.rules.world_at(ledger.tick)
            ledger.decisions_before_tick = ledger.decisions
            ledger.done = msgspec.json.decode(event.payload).get("done", False)
        elif event.kind == log.PASSED:
            ledger.passes += 1
        elif event.kind == log.MESSAGE and ledger.minds:
            self._deliver(event, mind)
        elif event.kind == log.MEMORY and mind is not None:
            text = _MEMORIES.decode(event.payload).text
            mind.memories.append(MemoryItem(actor_id=event.actor_id, text=text, tick=event.tick))

    def _note_changes(self, event: Event, actor_id: str) -> None:
        ledger, keys = self.ledger, self.world.touches(self.state, event, actor_id)
        if keys is None:
            ledger.all_changed_at = ledger.world_revision
        else:
            ledger.changed_at.update(dict.fromkeys(key_names(keys), ledger.world_revision))

    def _deliver(self, event: LoggedEvent, sender: Mind | None) -> None:
        said = _MESSAGES.decode(event.payload)
        message = AgentMessage(sender=event.actor_id, to=said.to, text=said.text, tick=event.tick)
        letter = Letter(self.ledger.length, message)
        keep = MESSAGES_SHOWN + 4 * len(
            self.agents
        )  # Enough to place the mark of a reader some ticks behind.
        if said.to == ids.EVERYONE:
            self.ledger.broadcasts.add(letter, keep=keep)
            if sender is not None:
                sender.own_broadcasts += 1
        elif said.to != ids.OUTSIDE:
            self.ledger.minds[said.to].inbox.add(letter, keep=keep)

    def _is_awake(self, actor_id: str) -> bool:
        mind = self.ledger.minds[actor_id]
        if self.spec.profile(actor_id).wake == "tick" or mind.unread(self.ledger.broadcasts) > 0:
            return True
        # What came of an outside tool is news from outside, as a message is.
        return mind.last_turn is not None and mind.last_turn.kind in self._outside_kinds

    def _initial_state(self) -> Any:
        # By way of a snapshot, so that the state shares nothing with the world's config or with itself.
        seed = self.spec.past[0].seed if self.spec.past else self.spec.seed
        state = self.world.initial(Context(self.agents, ids.WORLD, 0, f"{seed}:initial:0"))
        return self.rules.thawed(self.rules.frozen(state, "initial"))


def key_names(keys: Any) -> list[str]:
    """A world's keys as text, which a snapshot keeps exactly. One string is one key, not its letters."""
    many: Sequence[Hashable] = [keys] if isinstance(keys, str) else keys
    return list(map(str, many))
