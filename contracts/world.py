"""What a user writes to make a world: its actions, its events and its rules."""

import re
from collections.abc import Hashable, Iterable, Mapping, Sequence
from random import Random
from typing import TYPE_CHECKING, Any, ClassVar, Generic, TypeVar

from msgspec import Struct, field

State = TypeVar("State")

if TYPE_CHECKING:
    from typing_extensions import dataclass_transform

    # Spares users from repeating `frozen=True` on each subclass to please a type checker.
    @dataclass_transform(frozen_default=True, field_specifiers=(field,))
    class _Frozen(Struct, frozen=True): ...

else:
    from contracts.encoding import Strict as _Frozen


class Action(_Frozen):
    """Something that an agent can ask of a world. Models see its docstring and its fields.

    The class `PickUp` is the action `pick_up`, and its refusal is logged as `PICK_UP_REJECTED`.
    """


class Event(_Frozen):
    """Something that happened in a world. The class `PickedUp` is logged with the kind `PICKED_UP`."""

    version: ClassVar[int] = 1

    @classmethod
    def upgrade(cls, payload: dict[str, Any], version: int) -> dict[str, Any]:
        """Convert an old payload from `version` to `version + 1`. Write it when you raise `cls.version`."""
        return payload


class Context:
    """What the rules know besides the state: `agents`, `actor_id`, `tick`, and `rng`, their only source of chance."""

    __slots__ = ("_rng", "_rng_seed", "actor_id", "agents", "tick")

    def __init__(self, agents: tuple[str, ...], actor_id: str, tick: int, rng_seed: str) -> None:
        self.agents = agents
        self.actor_id = actor_id
        self.tick = tick
        self._rng_seed = rng_seed
        self._rng: Random | None = None

    @property
    def rng(self) -> Random:
        if self._rng is None:  # Seeding costs more than most actions do.
            self._rng = Random(self._rng_seed)
        return self._rng


class World(_Frozen, Generic[State]):
    """The rules of a world whose state has the type `State`. A subclass's fields are its config.

    Every method is pure: no clock, no I/O, no chance but `context.rng`. Only `evolve` changes the state.
    """

    actions: ClassVar[Sequence[type[Action]]] = ()
    events: ClassVar[Sequence[type[Event]]] = ()

    def initial(self, context: Context) -> State:
        """The state before any event."""
        raise NotImplementedError

    def observe(self, state: State, actor_id: str) -> Any:
        """What one agent sees. It reaches the policy as JSON does: dicts, lists, numbers and text."""
        raise NotImplementedError

    def act(self, state: State, action: Any, context: Context) -> Iterable[Event]:
        """The events that one of `actions` causes. Raise `Rejected` to refuse it."""
        raise NotImplementedError

    def evolve(self, state: State, event: Any, actor_id: str) -> State:
        """The state after one of `events`. It may be the same object, changed in place."""
        raise NotImplementedError

    def end_tick(self, state: State, context: Context) -> Iterable[Event]:
        """Events of the world's own at the end of each tick. Their actor is `world`."""
        return ()

    def done(self, state: State) -> bool:
        """Whether the run is over. Asked at the end of each tick."""
        return False

    def active(self, state: State, context: Context) -> Iterable[str]:
        """The agents that may act now."""
        return context.agents

    def available(self, state: State, actor_id: str) -> Iterable[type[Action]]:
        """Those of `actions` that one agent may take now. Only they are offered to it."""
        return self.actions

    def metrics(self, state: State) -> Mapping[str, float]:
        """Numbers that describe the state, for the `metrics` table."""
        return {}

    def reward(self, state: State, actor_id: str) -> float:
        """All that one agent has earned so far."""
        return 0.0

    def depends_on(self, state: State, action: Any, actor_id: str) -> Iterable[Hashable] | None:
        """In free mode: keys for what must not have changed since the agent looked. None is everything."""
        return None

    def touches(self, state: State, event: Any, actor_id: str) -> Iterable[Hashable] | None:
        """In free mode: keys for what `event` is about to change. None is everything."""
        return None

    def encode(self, view: Any) -> Sequence[float]:
        """For training: turn an agent's view into a list of numbers, always of the same length."""
        raise NotImplementedError

    def choices(self) -> Sequence[Action]:
        """For training: the fixed list of actions that a learned policy picks from."""
        raise NotImplementedError

    def draw(self, state: State) -> str | None:
        """A picture of the state in text, shown on a terminal while the run plays."""
        return None


def action_name(action: type[Action]) -> str:
    return _words(action).lower()


def event_kind(event: type[Event]) -> str:
    return _words(event).upper()


def _words(cls: type) -> str:
    return re.sub(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", "_", cls.__name__)
