"""A projection is the state of a run at one position of its log: the world's, and the runtime's own."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from contextlib import suppress
from math import inf, isfinite
from typing import Any

import msgspec

from contracts import ids, log
from contracts.encoding import plain_number
from contracts.errors import DatabaseError, InvalidInput, damaged
from contracts.log import LoggedEvent, Page, Position, chain
from contracts.messages import AgentMessage, MemoryItem
from contracts.steps import StateChange
from contracts.stored_spec import StoredSpec
from contracts.world import Context, Event
from workers.engine.agent_state import MESSAGES_SHOWN, AgentState, Letter, Mailbox
from workers.engine.builtin_actions import Remember, SendMessage
from workers.engine.memory import MemoryIndex
from workers.engine.rules import Rules


class _ToolResult(msgspec.Struct):
    action: str
    status: str
    code: str | None
    detail: str


_TOOL_RESULTS = msgspec.json.Decoder(_ToolResult)
_MESSAGES = msgspec.json.Decoder(SendMessage)
_MEMORIES = msgspec.json.Decoder(Remember)
_STATE_CHANGES = msgspec.json.Decoder(StateChange)
_KEPT = (log.MEMORY, log.STATE)


class Diverged(DatabaseError):
    """A page does not continue this projection, so one of the two is from a log that no longer exists."""

    def __init__(self) -> None:
        super().__init__(*damaged("has a log that does not match its digest").args)


class RuntimeState(msgspec.Struct):
    """What Hortus itself keeps track of in a projection.

    changed_at: in free mode, the revision at which each of the world's keys last changed.
    all_changed_at: the revision of the last event that named no keys.
    """

    minds: dict[str, AgentState]
    length: int = 0
    digest: bytes = bytes.fromhex(log.START.digest)
    tick: int = 0
    world_revision: int = 0
    decisions: int = 0
    decisions_before_tick: int = 0
    passes: int = 0
    tool_calls: int = 0
    tool_failures: int = 0
    last_tool_failure: str = ""
    inputs: int = 0
    done: bool = False
    broadcasts: Mailbox = msgspec.field(default_factory=Mailbox)
    changed_at: dict[str, int] = {}
    all_changed_at: int = 0


class Projection:
    def __init__(
        self, uid: str, spec: StoredSpec, rules: Rules, saved: tuple[RuntimeState, Any] | None = None
    ) -> None:
        self.uid, self.spec, self.rules = uid, spec, rules
        self.world = rules.world_at(saved[0].tick if saved else 0)
        self.agents = tuple(spec.agents)
        self.seats = {actor_id: seat for seat, actor_id in enumerate(self.agents)}
        self.recalls: defaultdict[str, MemoryIndex] = defaultdict(MemoryIndex)
        self.is_free = spec.mode == "free"
        wakings = {profile.wake for profile in spec.profiles}
        self.all_always_due = wakings == {"tick"} and not rules.overrides("active")
        self._all_can_sleep = wakings == {"message"}
        self._outside_kinds = {
            log.TOOL_RESULT,
            *(name.upper() + log.REJECTED_SUFFIX for name in spec.outside),
        }
        self._input_prefix = ids.input_id(uid, 0)[:-1]
        self.runtime = (
            saved[0]
            if saved
            else RuntimeState({id: AgentState(spec.profile(id).history) for id in self.agents})
        )
        self.state = saved[1] if saved else rules.states.isolated(self.initial_state())

    def forget_agents(self) -> "Projection":
        """Skip the agents' state, for a fold that needs only the world and the digest. It can then not observe."""
        self.runtime.minds = {}
        return self

    @property
    def position(self) -> Position:
        return Position(self.runtime.length, self.runtime.digest.hex())

    @property
    def is_over(self) -> bool:
        return self.runtime.done or (
            self.spec.max_ticks is not None and self.runtime.tick >= self.spec.max_ticks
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
        runtime = self.runtime
        return (
            (self.spec.max_ticks - runtime.tick) * len(self.agents)
            - runtime.decisions
            + runtime.decisions_before_tick
        )

    def context(self, actor_id: str, method: str) -> Context:
        return Context(
            self.agents, actor_id, self.runtime.tick, f"{self.spec.seed}:{method}:{self.runtime.length}"
        )

    def request_id(self, actor_id: str) -> str:
        """The id of the agent's next turn."""
        return ids.turn_id(self.uid, seat=self.seats[actor_id], turn=self.runtime.minds[actor_id].turn)

    def due(self) -> Sequence[str]:
        """The agents that owe a turn, in the spec's order. In lockstep this is the tick's roster."""
        if self.is_over:
            return ()
        if self.all_always_due:
            return self.agents
        return list(filter(self._is_awake, sorted(self.active(), key=self.seats.__getitem__)))

    def is_active(self, actor_id: str) -> bool:
        """This is asked for each call of a free run, so unlike `active` it does not check the world's answer."""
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

    def withheld(self, actor_id: str) -> tuple[str, ...]:
        """The world's actions that the agent cannot take now."""
        if not self.spec.asks_available:
            return ()
        given = self.world.available(self.state, actor_id)
        if (names := self.rules.action_names(given)) is None:
            raise InvalidInput(
                "invalid_world",
                f"{self.rules.place('available')} gave {given!r:.200}. Return a list of classes from its `actions`.",
            )
        return tuple(name for name in self.rules.own_actions if name not in names)

    def rewards(self) -> list[float]:
        """Each agent's reward so far, in the spec's order."""
        earned = [self.world.reward(self.state, actor_id) for actor_id in self.agents]
        with suppress(TypeError):
            if all(map(isfinite, earned)):
                return earned
        raise InvalidInput("bad_reward", f"{self.rules.place('reward')} must give a finite number.")

    def fingerprint(self) -> str:
        """That of the world's state."""
        return self.rules.states.fingerprint(self.state)

    def metrics(self) -> dict[str, float]:
        return {str(name): float(value) for name, value in self.world.metrics(self.state).items()}

    def fold_page(self, page: Page, *, until: float = inf) -> None:
        """Apply the events of the page that are new here, up to the length `until`, after checking their hash."""
        runtime = self.runtime
        events = page.events[runtime.length - page.start.length :]
        if runtime.length < page.start.length or chain(runtime.digest, *events).hex() != page.end.digest:
            raise Diverged
        if until < page.end.length:
            for event in events[: int(until) - runtime.length]:
                self.apply(event)
        else:
            self._apply(events)
            runtime.digest = bytes.fromhex(page.end.digest)

    def apply(self, event: LoggedEvent) -> None:
        self.runtime.digest = chain(self.runtime.digest, event)
        self._apply((event,))

    def _apply(self, events: Sequence[LoggedEvent]) -> None:
        """Every event passes through here several times, so the common case makes few function calls."""
        runtime, minds, decoded = self.runtime, self.runtime.minds, self.rules.event
        for event in events:
            runtime.length += 1
            agent = minds.get(event.actor_id)
            if event.observed is not None:
                runtime.decisions += 1
            elif event.request_id.startswith(self._input_prefix):
                runtime.inputs = int(event.request_id.rpartition("-")[2])
            elif event.kind in _KEPT:  # It would crowd the agent's own actions out of its history.
                self._apply_runtime_event(event, agent)
                continue
            if agent is not None:
                agent.note(event, runtime.broadcasts)
            if not event.version:
                self._apply_runtime_event(event, agent)
                continue
            happened, runtime.world_revision = decoded(event), event.world_revision
            if self.is_free:
                self._note_changes(happened, event.actor_id)
            evolved = self.world.evolve(self.state, happened, event.actor_id)
            if evolved is None and self.state is not None:
                raise InvalidInput(
                    "invalid_world", f"{self.rules.place('evolve')} returned None. Return the state."
                )
            self.state = evolved

    def _apply_runtime_event(self, event: LoggedEvent, agent: AgentState | None) -> None:
        runtime = self.runtime
        if event.kind == log.TICK_ENDED:
            runtime.tick += 1
            self.world = self.rules.world_at(runtime.tick)
            runtime.decisions_before_tick = runtime.decisions
            runtime.done = msgspec.json.decode(event.payload).get("done", False)
        elif event.kind == log.PASSED:
            runtime.passes += bytes(event.payload) == b"{}"  # One that a person allowed has a code.
        elif event.kind == log.TOOL_RESULT:
            runtime.tool_calls += 1
            if (result := _TOOL_RESULTS.decode(event.payload)).status == "failed":
                runtime.tool_failures += 1
                runtime.last_tool_failure = f"{result.action}: {result.detail[:500] or result.code}"
        elif event.kind == log.MESSAGE and runtime.minds:
            self._deliver(event, agent)
        elif event.kind == log.MEMORY and agent is not None:
            text = _MEMORIES.decode(event.payload).text
            agent.memories.append(MemoryItem(actor_id=event.actor_id, text=text, tick=event.tick))
        elif event.kind == log.STATE and agent is not None:
            _STATE_CHANGES.decode(event.payload).apply(agent.state)

    def _note_changes(self, event: Event, actor_id: str) -> None:
        runtime, keys = self.runtime, self.world.touches(self.state, event, actor_id)
        if keys is None:
            runtime.all_changed_at = runtime.world_revision
        else:
            runtime.changed_at.update(dict.fromkeys(key_names(keys), runtime.world_revision))

    def _deliver(self, event: LoggedEvent, sender: AgentState | None) -> None:
        said = _MESSAGES.decode(event.payload)
        message = AgentMessage(sender=event.actor_id, to=said.to, text=said.text, tick=event.tick)
        letter = Letter(self.runtime.length, message)
        keep = MESSAGES_SHOWN + 4 * len(self.agents)  # This is enough for a reader that is some ticks behind.
        if said.to == ids.EVERYONE:
            self.runtime.broadcasts.add(letter, keep=keep)
            if sender is not None:
                sender.own_broadcasts += 1
        elif said.to != ids.OUTSIDE:
            self.runtime.minds[said.to].inbox.add(letter, keep=keep)

    def _is_awake(self, actor_id: str) -> bool:
        agent = self.runtime.minds[actor_id]
        if self.spec.profile(actor_id).wake == "tick" or agent.unread(self.runtime.broadcasts) > 0:
            return True
        # The result of an outside tool wakes its agent, as a message does.
        return agent.last_turn is not None and agent.last_turn.kind in self._outside_kinds

    def initial_state(self) -> Any:
        seed = self.spec.past[0].seed if self.spec.past else self.spec.seed
        return self.world.initial(Context(self.agents, ids.WORLD, 0, f"{seed}:initial:0"))


def key_names(keys: Any) -> list[str]:
    """A world's keys as text, which a snapshot keeps exactly. One string is one key, not its letters."""
    many: Sequence[Hashable] = [keys] if isinstance(keys, str) else keys
    return [key if type(key) is str else str(_without_numpy(key)) for key in many]


def _without_numpy(key: Any) -> Any:
    """A tuple's text shows its items' types, and (np.int64(1),) must be the same key as (1,)."""
    if type(key) is tuple:
        return tuple(map(_without_numpy, key))
    return plain_number(key)
