"""Replays a recording: each method of the world is called as it was in the run, and must give the same result.

Every answer is compared with the log, and the state with the reference. As often as the allowance permits,
a call is also watched: made twice, spied on, and checked for a change to the state.
"""

import json
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from itertools import groupby
from typing import Any, NoReturn

import msgspec

from contracts import ids, log
from contracts.errors import Rejected
from contracts.log import LoggedEvent
from contracts.value_types import Unsupported
from hortus.testing.findings import Cause, Finding, Found
from hortus.testing.recording import Recording
from hortus.testing.reference import CHECKS_IN_FOCUS, Allowance, Reference, packed
from hortus.testing.spies import spying
from workers.engine.observe import view_of
from workers.engine.projection import key_names
from workers.engine.rules import Rules
from workers.usercode.origins import where

# The world is never asked about a call that the runtime refuses.
_RUNTIME_REJECTIONS = {"not_permitted", "not_active", "not_available", "invalid_arguments", "stale_decision"}
_UNRECORDED = object()


class Replay:
    """One replay. With `restoring`, the state is saved and restored after each check, as by a snapshot."""

    def __init__(
        self,
        recording: Recording,
        rules: Rules,
        reference: Reference,
        focus: range,
        *,
        restoring: bool = False,
        move_clocks: Callable[[], None] = lambda: None,
    ) -> None:
        self._recording, self._rules, self._world, self._reference = recording, rules, rules.world, reference
        self._restoring, self._move_clocks = restoring, move_clocks
        self._watched = focus if len(focus) <= CHECKS_IN_FOCUS else range(0)
        self._allowances: defaultdict[str, Allowance] = defaultdict(Allowance)
        self._length = self._sound_until = recording.start  # The length that the next event brings.
        self._clues: dict[Cause, str] = {}

    def first_finding(self) -> Finding | None:
        try:
            self._begin()
            for _, events in groupby(self._recording.events, key=lambda event: event.request_id):
                self._play(list(events))
        except Found as found:
            return found.finding
        return None

    def _begin(self) -> None:
        for _ in range(2):
            self._move_clocks()
            with spying() as self._clues:
                self._projection = self._recording.projection(self._rules)
            self._require_no_chance("initial")
            self._check_state("initial")

    def _play(self, events: Sequence[LoggedEvent]) -> None:
        """Replays the events of one request."""
        projection, opening = self._projection, events[0]
        self._length = projection.runtime.length + 1
        self._observe()
        if events[-1].kind == log.TICK_ENDED:
            self._end_tick(events)
            return
        name, arguments = self._recording.calls.get(opening.request_id, ("", {}))
        if name in self._rules.own_actions:
            self._act(name, arguments, events)
        for event in events:
            self._fold(event)

    def _observe(self) -> None:
        projection = self._projection
        views = self._recording.views.get(projection.runtime.length, ())
        if views and self._rules.overrides("active"):
            active = self._ask("active", lambda: sorted(projection.active()))
            if left_out := sorted({view.actor_id for view in views}.difference(active)):
                self._fail("active", f"chose {left_out[0]} in the run, and not when asked again.")
        for view in views:
            if projection.spec.asks_available:
                withheld = partial(projection.withheld, view.actor_id)
                self._ask("available", withheld, view.withheld, at=view.length)
            seen = _Json(bytes(view.seen))
            self._ask("observe", lambda: _Json(view_of(projection, view.actor_id)), seen, at=view.length)  # noqa: B023

    def _act(self, name: str, arguments: dict[str, Any], events: Sequence[LoggedEvent]) -> None:
        projection, world, rules, opening = self._projection, self._world, self._rules, events[0]
        recorded: object = _own(events)
        if not opening.version and opening.kind.endswith(log.REJECTED_SUFFIX):
            why = msgspec.json.decode(opening.payload)
            if why["code"] in _RUNTIME_REJECTIONS:
                return
            recorded = _refusal(why["code"], why["detail"])

        def act() -> object:
            context = projection.context(opening.actor_id, "act")
            try:
                given = world.act(projection.state, rules.action(name, arguments), context)
                return _shown(rules.encode_events(given, "act", keeps_order=projection.spec.keeps_order))
            except Rejected as rejection:
                return _refusal(rejection.code, rejection.message)

        def depends_on() -> object:
            keys = world.depends_on(projection.state, rules.action(name, arguments), opening.actor_id)
            return None if keys is None else sorted(key_names(keys))

        if projection.is_free and opening.observed is not None and rules.overrides("depends_on"):
            self._ask("depends_on", depends_on)
        self._ask("act", act, recorded)

    def _end_tick(self, events: Sequence[LoggedEvent]) -> None:
        projection, world, rules = self._projection, self._world, self._rules

        def end_tick() -> object:
            given = world.end_tick(projection.state, projection.context(ids.WORLD, "end_tick"))
            return _shown(rules.encode_events(given, "end_tick", keeps_order=projection.spec.keeps_order))

        if rules.overrides("end_tick"):
            self._ask("end_tick", end_tick, _own(events))
        for event in events[:-1]:
            self._fold(event)
        self._length = projection.runtime.length + 1
        if rules.overrides("done"):
            was_done = msgspec.json.decode(events[-1].payload).get("done", False)
            self._ask("done", lambda: bool(world.done(projection.state)), was_done)
        self._check_reporting_methods()
        self._fold(events[-1])

    def _check_reporting_methods(self) -> None:
        projection, world, rules = self._projection, self._world, self._rules
        agent = projection.agents[projection.runtime.tick % len(projection.agents)]
        questions: dict[str, Callable[[], object]] = {
            "metrics": lambda: repr(dict(world.metrics(projection.state))),
            "reward": lambda: repr(world.reward(projection.state, agent)),
            "draw": lambda: world.draw(projection.state) is None,  # A picture is allowed to vary.
        }
        for method, question in questions.items():
            if rules.overrides(method) and self._is_watched(method):
                self._watch(method, question, self._length)

    def _fold(self, event: LoggedEvent) -> None:
        projection = self._projection
        self._length, self._clues = projection.runtime.length + 1, {}
        if not event.version:
            projection.apply(event)
        else:
            if projection.is_free and self._rules.overrides("touches") and self._is_watched("touches"):
                self._watch("touches", lambda: self._touched(event), self._length)
            self._evolve(event)
        if self._reference.fault and self._reference.fault.length == self._length:
            raise Found(self._reference.fault)
        if self._length in self._reference.fingerprints:
            self._check_state("evolve")

    def _touched(self, event: LoggedEvent) -> object:
        keys = self._world.touches(self._projection.state, self._rules.event(event), event.actor_id)
        return None if keys is None else sorted(key_names(keys))

    def _evolve(self, event: LoggedEvent) -> None:
        self._move_clocks()
        if self._is_watched("evolve"):
            self._allowances["evolve"].spend(0)
            with spying() as self._clues:
                failure = _answer(lambda: self._projection.apply(event))
            self._require_no_chance("evolve")
        else:
            failure = _answer(lambda: self._projection.apply(event))
        if failure:
            self._fail("evolve", f"gave {failure} when the log was folded again.")

    def _check_state(self, method: str) -> None:
        projection, states = self._projection, self._rules.states
        if (left := projection.fingerprint()) != self._reference.fingerprints[self._length]:
            self._fail(method, "left another state when it was given the same again.", fingerprint=left)
        self._sound_until = self._length
        with suppress(Unsupported):  # Such a state gets no snapshots.
            if self._restoring:
                projection.state = states.load(states.dump(projection.state))

    def _ask(
        self, method: str, question: Callable[[], Any], recorded: object = _UNRECORDED, *, at: int = 0
    ) -> Any:
        """Calls a method and compares it with the log. `at` is the log length to blame, if not the next event's."""
        self._move_clocks()
        at = at or self._length
        is_watched = self._is_watched(method)
        answer = self._watch(method, question, at) if is_watched else _answer(question)
        if recorded is not _UNRECORDED and answer != recorded:
            if not is_watched:
                with spying() as self._clues:
                    _answer(question)
            self._fail(method, _contrast("in the run", recorded, answer), at=at)
        return answer

    def _is_watched(self, method: str) -> bool:
        return self._allowances[method].permits() or self._length in self._watched

    def _watch(self, method: str, question: Callable[[], Any], at: int) -> Any:
        before = packed(self._projection.state)
        self._allowances[method].spend(len(before))
        with spying() as self._clues:
            first = _answer(question)
        if packed(self._projection.state) != before:
            self._fail(method, "changed the state, which only evolve may do.", cause="mutation", at=at)
        if method != "draw":
            self._require_no_chance(method, at=at)
        self._move_clocks()
        if (second := _answer(question)) != first:
            self._fail(method, _contrast("at first", first, second), at=at)
        return first

    def _require_no_chance(self, method: str, *, at: int = 0) -> None:
        # Two random draws may be equal by chance, so any draw counts as a fault.
        if "chance" in self._clues:
            self._fail(method, "drew a random number that did not come from context.rng.", at=at)

    def _fail(
        self, method: str, symptom: str, *, cause: Cause | None = None, at: int = 0, fingerprint: str = ""
    ) -> NoReturn:
        cause = cause or min(self._clues, default="memory")
        clue = self._clues.get(cause, "")
        raise Found(Finding(cause, method, symptom, at or self._length, self._sound_until, clue, fingerprint))


class _Json:
    """JSON text that equals another if a policy would get the same values in the same order."""

    def __init__(self, data: bytes) -> None:
        self.data = data

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Json) and (self.data == other.data or self._pairs() == other._pairs())

    def __str__(self) -> str:
        return self.data.decode()

    def _pairs(self) -> Any:
        return json.loads(self.data, object_pairs_hook=tuple)


def _answer(question: Callable[[], Any]) -> Any:
    try:
        return question()
    except Exception as error:
        return f"an error ({where(error)})"


def _own(events: Sequence[LoggedEvent]) -> str:
    return _shown([(event.kind, bytes(event.payload), event.version) for event in events if event.version])


def _shown(sealed: Sequence[tuple[str, bytes, int]]) -> str:
    return ", ".join(f"{kind} {payload.decode()}" for kind, payload, _ in sealed) or "no events"


def _refusal(code: object, detail: object) -> str:
    return f"Rejected({str(code)!r}, {str(detail)!r})"


def _contrast(when: str, first: object, second: object) -> str:
    """Formats two answers, showing the part where they begin to differ."""
    one, other = str(first), str(second)
    same = next((at for at, pair in enumerate(zip(one, other, strict=False)) if pair[0] != pair[1]), 0)
    skipped = max(0, same - 100)
    one, other = (("..." if skipped else "") + text[skipped : skipped + 200] for text in (one, other))
    return f"gave two answers to one question.\n  {when}: {one}\n  asked again: {other}"
