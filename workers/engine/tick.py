"""The tick: when calls are applied to the world, and who acts next.

In lockstep, the agents that are due make up the tick's roster, and all observe the same state. Nothing is applied
until all of them have called. Their calls are then applied one by one, in an order drawn from the seed and the
tick, followed by any input from outside and by the world's `end_tick`. So the speed of the agents changes nothing.

In free mode, each call is applied as it comes, and its agent observes again at once. A tick ends after as many
turns as there are agents.

In both modes, a call that is not its agent's next turn has been answered before, and is ignored.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain
from random import Random

from contracts.ids import EVERYONE
from contracts.log import LoggedEvent
from contracts.records import Answered, Called, Input, Returned, TurnInfo
from workers.engine.agent_state import MESSAGES_SHOWN
from workers.engine.apply import Draft
from workers.engine.observe import result_of
from workers.engine.projection import Projection


@dataclass
class Advance:
    """What one batch did. `woken` names who observes next, and None means all agents that are due."""

    draft: Draft
    answers: list[Answered] = field(default_factory=list)
    woken: tuple[str, ...] | None = None

    def answer(self, called: Called | Returned) -> None:
        before = self.draft.projection.runtime.length
        self._note(called.turn, before, self.draft.take_turn(called))

    def admit(self, given: Input) -> None:
        before = self.draft.projection.runtime.length
        opening = self.draft.admit(given)
        turn = TurnInfo(
            opening.request_id, opening.actor_id, opening.tick, opening.world_revision, self.draft.start, 0
        )
        self._note(turn, before, opening)

    def _note(self, turn: TurnInfo, before: int, opening: LoggedEvent) -> None:
        events = before, self.draft.projection.runtime.length
        self.answers.append(Answered(turn=turn, result=result_of(opening), events=events))


def advance(projection: Projection, calls: Sequence[Called | Returned], inputs: Iterator[Input]) -> Advance:
    """Apply what can be applied. `inputs` are those that the log does not have yet, oldest first."""
    result = Advance(Draft(projection))
    if not projection.is_over:
        owed = {
            called.turn.actor_id: called
            for called in reversed(calls)
            if called.turn.actor_id in projection.seats
            and called.turn.request_id == projection.request_id(called.turn.actor_id)
        }
        play = _play_free if projection.is_free else _play_lockstep
        play(result, list(reversed(owed.values())), inputs)
    return result


def log_results(projection: Projection, results: Sequence[Called | Returned]) -> Advance:
    """A driven run has no turns and no ticks, so each result is logged as it comes."""
    result = Advance(Draft(projection))
    for returned in results:
        result.answer(returned)
    return result


def _play_lockstep(result: Advance, calls: list[Called | Returned], inputs: Iterator[Input]) -> None:
    projection = result.draft.projection
    if len(calls) < (calls[0].turn.roster if calls else len(projection.due())):
        return
    calls.sort(key=lambda called: projection.seats[called.turn.actor_id])
    dice = Random(f"{projection.spec.seed}:order:{projection.runtime.tick}")
    calls.sort(key=lambda _: dice.random())  # Of Random's methods, only this one is the same on every Python.
    for called in calls:
        result.answer(called)
    waiting = _admit(result, inputs)
    if projection.position != result.draft.start or not projection.is_asleep:
        _end_tick(result, waiting)


def _play_free(result: Advance, calls: list[Called | Returned], inputs: Iterator[Input]) -> None:
    projection, runtime = result.draft.projection, result.draft.projection.runtime
    thinking = set(() if projection.all_always_due else projection.due())
    waiting = _admit(result, inputs)
    for called in calls:
        result.answer(called)
        if runtime.decisions - runtime.decisions_before_tick >= len(projection.agents):
            _end_tick(result, waiting)
            if projection.is_over:
                return
    answered = [called.turn.actor_id for called in calls]
    if projection.all_always_due:
        result.woken = _with_room(projection, answered, busy=len(projection.agents) - len(answered))
    elif due := projection.due():
        thinking.difference_update(answered)
        idle = [actor_id for actor_id in due if actor_id not in thinking]
        result.woken = _with_room(projection, idle, busy=len(due) - len(idle))
    elif not projection.is_asleep:
        _end_tick(result, waiting)


def _with_room(projection: Projection, idle: Sequence[str], *, busy: int) -> tuple[str, ...]:
    """Near the end, start no more turns than the run has room for, since each may be a paid call."""
    return tuple(idle[: int(max(0, min(len(idle), projection.turns_left - busy)))])


def _admit(result: Advance, inputs: Iterator[Input]) -> Iterator[Input]:
    """Apply inputs until one more message would push another out of an agent's view. Returns the rest."""
    projection = result.draft.projection
    sent = Counter[str]()
    for given in inputs:
        if given.action == "send_message":
            to = str(given.arguments.get("to", EVERYONE))
            if projection.is_free and to not in sent and (agent := projection.runtime.minds.get(to)):
                sent[to] = agent.inbox.total - agent.inbox_mark if to in projection.due() else 0
            if sent[to] >= MESSAGES_SHOWN:
                return chain([given], inputs)
            sent[to] += 1
        result.admit(given)
    return inputs


def _end_tick(result: Advance, waiting: Iterator[Input]) -> None:
    result.draft.end_tick()
    if (
        result.draft.projection.is_over
    ):  # Input that was acknowledged reaches the log, even if nobody reads it.
        for given in waiting:
            result.admit(given)
