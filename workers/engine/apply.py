"""Applying one call to the world: checking permission and freshness, and turning the call into events.

A `Draft` runs ahead of the log. It applies each event as it makes it, so that the next call meets the world as
the last one left it. If its commit is refused, the projection is thrown away with it.
"""

from collections.abc import Sequence
from typing import Any

import msgspec

from contracts import ids, log
from contracts.encoding import encode, storable
from contracts.errors import Rejected, alternatives
from contracts.log import LoggedEvent, Page
from contracts.records import Called, Input, Returned, TurnInfo
from contracts.world import Action
from workers.engine.builtin_actions import Remember, SendMessage, Wait
from workers.engine.projection import Projection, key_names

EVENTS_PER_PAGE = 256

Encoded = tuple[str, bytes, int]


class Draft:
    def __init__(self, projection: Projection) -> None:
        self.projection = projection
        self.start = self._page_start = projection.position
        self._keeps_order = projection.spec.keeps_order
        self._pages: list[Page] = []
        self._events: list[LoggedEvent] = []

    def pages(self) -> list[Page]:
        self._end_page()
        return self._pages

    def take_turn(self, called: Called | Returned) -> LoggedEvent:
        """Apply an agent's call or its tool's result, or record the refusal. Returns the first of its events."""
        turn, name, arguments = called.turn, called.call.action, called.call.arguments
        try:
            if isinstance(called, Returned):
                effects = [_outside_result(called, self._keeps_order)]
            elif called.route == "pass":
                effects = [(log.PASSED, encode(arguments), 0)]
            else:
                self._require_permission(turn.actor_id, name)
                action = self.projection.rules.action(name, arguments)
                if self.projection.is_free:
                    self._require_fresh(action, turn)
                effects = self._effects(action, turn.actor_id)
        except Rejected as rejection:
            effects = [self._rejection(rejection, name, arguments)]
        if kept := called.kept:  # The agent keeps these even if its action was refused.
            effects += [(log.MEMORY, encode(Remember(text)), 0) for text in kept.notes]
            effects += [(log.STATE, encode(kept.state), 0)] if kept.state else []
        return self._write(turn.request_id, turn.actor_id, effects, observed=turn.position.length)

    def admit(self, given: Input) -> LoggedEvent:
        """Apply the next input from outside. It needs no permission, and uses up no agent's turn."""
        projection = self.projection
        try:
            effects = self._effects(projection.rules.action(given.action, given.arguments), given.actor_id)
        except Rejected as rejection:
            effects = [self._rejection(rejection, given.action, given.arguments)]
        except LookupError as error:
            # Few worlds know the actor `outside`, and an input cannot be taken back, so this must not hold the run.
            if given.actor_id != ids.OUTSIDE:
                raise
            unknown = Rejected(
                "unknown_actor", f"The world raised {error!r}. Inject it with an agent's actor_id."
            )
            effects = [self._rejection(unknown, given.action, given.arguments)]
        return self._write(
            ids.input_id(projection.uid, projection.runtime.inputs + 1), given.actor_id, effects
        )

    def end_tick(self) -> None:
        projection, world = self.projection, self.projection.world
        request_id = ids.tick_id(projection.uid, projection.runtime.tick)
        events = world.end_tick(projection.state, projection.context(ids.WORLD, "end_tick"))
        if effects := projection.rules.encode_events(events, "end_tick", keeps_order=self._keeps_order):
            self._write(request_id, ids.WORLD, effects)
        payload = b'{"done":true}' if world.done(projection.state) else b"{}"
        self._write(request_id, ids.WORLD, [(log.TICK_ENDED, payload, 0)])

    def _require_permission(self, actor_id: str, name: str) -> None:
        projection = self.projection
        permitted = projection.spec.profile(actor_id).tools
        if name not in permitted:
            code = "not_permitted" if name in projection.rules.actions else "unknown_action"
            raise Rejected(code, f"You have no such action. {alternatives(name[:80], permitted)}")
        if name in (withheld := projection.withheld(actor_id)):
            choices = alternatives(name, set(permitted).difference(withheld))
            raise Rejected("not_available", f"You cannot take that action now. {choices}")
        if projection.is_free and projection.rules.overrides("active") and not projection.is_active(actor_id):
            raise Rejected("not_active", "It is no longer your turn.")

    def _require_fresh(self, action: Action, turn: TurnInfo) -> None:
        projection, runtime = self.projection, self.projection.runtime
        if isinstance(action, SendMessage | Remember | Wait):
            return
        keys = projection.world.depends_on(projection.state, action, turn.actor_id)
        if keys is None:
            changes = [runtime.world_revision]
        else:
            changes = [max(runtime.changed_at.get(key, 0), runtime.all_changed_at) for key in key_names(keys)]
        if max(changes, default=0) > turn.world_revision:
            raise Rejected("stale_decision", "The world changed while you were deciding.")

    def _effects(self, action: Action, actor_id: str) -> list[Encoded]:
        projection = self.projection
        match action:
            case SendMessage(to=to):
                if to not in projection.seats and to not in (ids.EVERYONE, ids.OUTSIDE):
                    raise Rejected("unknown_recipient", 'No agent has that id. "all" reaches everyone.')
                return [(log.MESSAGE, storable(action, "A message", canonical=True), 0)]
            case Remember():
                return [(log.MEMORY, encode(action), 0)]
            case Wait():
                return [(log.WAITED, b"{}", 0)]
        events = projection.world.act(projection.state, action, projection.context(actor_id, "act"))
        return projection.rules.encode_events(events, "act", keeps_order=self._keeps_order) or [
            (log.NO_EFFECT, b"{}", 0)
        ]

    def _rejection(self, rejection: Rejected, name: str, arguments: dict[str, Any]) -> Encoded:
        # A model can name any action, and its text must not become a kind.
        kind = (name.upper() if name in self.projection.spec.schemas else "ACTION") + log.REJECTED_SUFFIX
        why = {
            "action": name,
            "arguments": arguments,
            "code": str(rejection.code),
            "detail": str(rejection.message),
        }
        return kind, _payload(why, self._keeps_order), 0

    def _write(
        self, request_id: str, actor_id: str, effects: Sequence[Encoded], observed: int | None = None
    ) -> LoggedEvent:
        runtime, first = self.projection.runtime, len(self._events)
        for kind, payload, version in effects:
            revision = runtime.world_revision + bool(version)
            event = LoggedEvent(
                request_id, actor_id, runtime.tick, kind, msgspec.Raw(payload), revision, version, observed
            )
            self.projection.apply(event)
            self._events.append(event)
            observed = None
        opening = self._events[first]
        if len(self._events) >= EVENTS_PER_PAGE:
            self._end_page()
        return opening

    def _end_page(self) -> None:
        if self._events:
            end = self.projection.position
            self._pages.append(Page(start=self._page_start, end=end, events=self._events))
            self._page_start, self._events = end, []


def _outside_result(returned: Returned, keeps_order: bool) -> Encoded:
    if returned.status == "rejected":
        raise Rejected(str(returned.code), returned.detail)
    call = {"action": returned.call.action, "arguments": returned.call.arguments}
    result = {
        "status": returned.status,
        "code": returned.code,
        "detail": returned.detail,
        "value": returned.value,
    }
    return log.TOOL_RESULT, _payload(call | result, keeps_order), 0


def _payload(fields: dict[str, Any], keeps_order: bool) -> bytes:
    return (
        encode(dict(sorted(fields.items()))) if keeps_order else msgspec.json.encode(fields, order="sorted")
    )
