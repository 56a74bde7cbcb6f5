"""A user's world, checked, with the means to encode and decode its actions, events and state."""

from collections.abc import Iterable, Sequence
from typing import Any, TypeVar, cast, get_args, get_origin

import msgspec

from contracts.encoding import encode, in_own_order, is_nested, storable
from contracts.errors import InvalidInput, Rejected, alternatives, place_of
from contracts.log import LoggedEvent
from contracts.messages import ToolSchema
from contracts.schemas import checked_arguments, schema_of
from contracts.world import Action, Event, World, action_name, event_kind
from workers.engine.builtin_actions import BUILT_IN_ACTIONS, EmptyWorld
from workers.engine.state_codec import StateCodec


class Rules:
    """`past` has, for a fork, the world as it was configured before each tick at which it was changed."""

    def __init__(self, world: World[Any] | None, past: Sequence[tuple[int, World[Any]]] = ()) -> None:
        self._past = past
        self.world: World[Any] = EmptyWorld() if world is None else world
        self.name = type(self.world).__name__
        self._require_methods()
        own_actions = self._declared("actions", Action, action_name)
        self.actions = {action_name(action): action for action in BUILT_IN_ACTIONS} | own_actions
        self.own_actions = tuple(own_actions)
        self._names: dict[type, str] = {cls: name for name, cls in self.actions.items()}
        self.events = self._declared("events", Event, event_kind)
        for event in self.events.values():
            if type(event.version) is not int or event.version < 1:
                raise _mistake(
                    f"{event.__name__}.version is a whole number from 1, and no field. "
                    "Write it without an annotation: `version = 2`."
                )
        self._kinds = {cls: kind for kind, cls in self.events.items()}
        self.state_type = _state_type(type(self.world))
        self.states = StateCodec(self.state_type, type(self.world))
        try:
            self._decoders = {
                cls: msgspec.json.Decoder(cls) for cls in (*self.actions.values(), *self.events.values())
            }
        except (TypeError, NameError) as error:
            raise _mistake(f"A type in {self.name} cannot be stored: {error}") from None
        self._readers = {kind: (cls.version, self._decoders[cls].decode) for kind, cls in self.events.items()}

    def world_at(self, tick: int) -> World[Any]:
        return next((world for until_tick, world in self._past if tick < until_tick), self.world)

    def overrides(self, method: str) -> bool:
        return getattr(type(self.world), method) is not getattr(World, method)

    def place(self, method: str) -> str:
        return place_of(self.world, method)

    def schemas(self) -> dict[str, ToolSchema]:
        return {name: _schema(name, action) for name, action in self.actions.items()}

    def action(self, name: str, arguments: dict[str, Any]) -> Action:
        if name not in self.actions:
            raise Rejected(
                "unknown_action", f"There is no such action. {alternatives(name[:80], self.actions)}"
            )
        action: Action = checked_arguments(arguments, self._decoders[self.actions[name]])
        return action

    def action_names(self, classes: object) -> set[str] | None:
        """None unless they are a collection of action classes."""
        if isinstance(classes, str) or not isinstance(classes, Iterable):
            return None
        names = {self._names.get(cls) if isinstance(cls, type) else None for cls in classes}
        return None if None in names else cast(set[str], names)

    def encode_events(
        self, events: Iterable[Event] | None, method: str, *, keeps_order: bool = True
    ) -> list[tuple[str, bytes, int]]:
        """The kind, payload and version of each event that `method` gave."""
        if not isinstance(events, Iterable):
            raise _mistake(
                f"{self.place(method)} returned {events!r:.80}. Return a list of events, even if empty."
            )
        encoded = []
        for event in events:
            cls = type(event)
            if cls not in self._kinds:
                raise _mistake(
                    f"{self.place(method)} gave a {cls.__name__}, which is not in {self.name}.events. "
                    "Make it a hortus.Event and add it there."
                )
            try:
                # Through the decoder, which checks the types and turns the 1 in a float field into 1.0.
                checked = self._decoders[cls].decode(storable(event, cls.__name__))
                payload = storable(checked, cls.__name__, canonical=True)
                if keeps_order and is_nested(payload):
                    payload = encode(dict(sorted(in_own_order(checked, payload).items())))
                encoded.append((self._kinds[cls], payload, cls.version))
            except (InvalidInput, msgspec.ValidationError) as error:
                raise _mistake(f"{self.place(method)} gave a faulty {cls.__name__}. {error}") from None
        return encoded

    def event(self, logged: LoggedEvent) -> Event:
        try:
            version, decode = self._readers[logged.kind]
        except KeyError:
            raise _mistake(
                f"The log has {logged.kind} events. Keep their class in {self.name}.events."
            ) from None
        try:
            event: Event = decode(
                logged.payload if logged.version == version else _upgraded(self.events[logged.kind], logged)
            )
        except msgspec.ValidationError as error:
            raise _mistake(
                f"A logged {logged.kind} of version {logged.version} does not fit its class: {error}. "
                "When an event's fields change, raise its `version` and convert old payloads in `upgrade`."
            ) from None
        return event

    def _require_methods(self) -> None:
        world = self.world
        needed = {"initial": True, "observe": True, "act": world.actions, "evolve": world.events}
        if missing := [method for method, need in needed.items() if need and not self.overrides(method)]:
            raise _mistake(f"{self.name} must define {' and '.join(missing)}.")

    def _declared(self, field: str, base: type, naming: Any) -> dict[str, Any]:
        classes = getattr(self.world, field)
        if field in self.world.__struct_fields__:
            raise _mistake(f"{self.name}.{field} is no part of the config. Write it without an annotation.")
        if not isinstance(classes, list | tuple) or not all(
            isinstance(cls, type) and issubclass(cls, base) for cls in classes
        ):
            raise _mistake(
                f"{self.name}.{field} must be a tuple of hortus.{base.__name__} classes. "
                "A tuple of one needs its comma."
            )
        named = {naming(cls): cls for cls in classes}
        if len(named) < len(set(classes)):
            raise _mistake(f"Two of {self.name}.{field} have the same name. Rename one.")
        return named


def _mistake(message: str) -> InvalidInput:
    return InvalidInput("invalid_world", message)


def _schema(name: str, action: type[Action]) -> ToolSchema:
    try:
        return schema_of(name, action.__doc__, action)
    except TypeError as error:
        raise _mistake(
            f"A model cannot give the fields of {action.__name__}: {str(error).splitlines()[-1]}. "
            "Use numbers, text, enums, lists, dicts, Structs or dataclasses."
        ) from None


def _upgraded(cls: type[Event], logged: LoggedEvent) -> bytes:
    if logged.version > cls.version:
        raise _mistake(f"The log has {logged.kind} at version {logged.version}, newer than {cls.__name__}.")
    payload = msgspec.json.decode(logged.payload)
    for version in range(logged.version, cls.version):
        payload = cls.upgrade(payload, version)
    return encode(payload)


def _state_type(world: type) -> Any:
    for cls in world.__mro__:
        for base in vars(cls).get("__orig_bases__", ()):
            origin, arguments = get_origin(base), get_args(base)
            if (
                isinstance(origin, type)
                and issubclass(origin, World)
                and not isinstance(arguments[0], TypeVar)
            ):
                return arguments[0]
    return Any
