"""The peers' loop as a world and a policy: the same observation, reply, check and event."""

import asyncio
from pathlib import Path

from msgspec import Struct

import hortus
from benchmarks import loop, prompts


class Move(hortus.Action):
    """Step to a neighbouring cell."""

    dx: int
    dy: int


class MoveOk(hortus.Event):
    turn: int
    x: int
    y: int


class State(Struct):
    last_moves: dict[str, MoveOk]


class Walk(hortus.World[State]):
    turns: int
    actions = (Move,)
    events = (MoveOk,)

    def initial(self, context):
        return State(dict.fromkeys(context.agents, MoveOk(turn=0, x=0, y=0)))

    def observe(self, state, actor_id):
        at = state.last_moves[actor_id]
        return loop.observe(
            {"type": "MOVE_OK", "agent": actor_id, "turn": at.turn, "turns": self.turns, "x": at.x, "y": at.y}
        )

    def act(self, state, action, context):
        if abs(action.dx) + abs(action.dy) != 1:
            raise hortus.Rejected("not_one_step")
        at = state.last_moves[context.actor_id]
        return [MoveOk(turn=at.turn + 1, x=at.x + action.dx, y=at.y + action.dy)]

    def evolve(self, state, event, actor_id):
        state.last_moves[actor_id] = event
        return state


class WalkWithNotes(Walk):
    """Its views fill half of a language model's prompt."""

    def observe(self, state, actor_id):
        return prompts.with_notes(super().observe(state, actor_id))


class Walker(Struct):
    latency_s: float = 0

    async def decide(self, observation):
        return hortus.Decision(**await loop.model(observation.view, self.latency_s))


class StallingWalker(Struct):
    """Stalls at one turn, so that a kill finds a log of known length. Two files steer it."""

    turn: int
    stalled_file: str
    released_file: str

    async def decide(self, observation):
        if observation.turn == self.turn and not Path(self.released_file).exists():
            Path(self.stalled_file).touch()
            await asyncio.Event().wait()
        return hortus.Decision(**await loop.model(observation.view))
