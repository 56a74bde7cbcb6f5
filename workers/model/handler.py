"""The model role's handler: it runs an agent's policy with an Observation, and commits its Decision."""

import asyncio
from typing import Any

from bus.commit_plan import Commit
from contracts.encoding import encode
from contracts.errors import Rejected
from contracts.holds import Hold, call_hold_id
from contracts.messages import Observation
from contracts.model import LanguageModel, Person
from contracts.records import Decided, Observed
from workers.engine.agent_state import Past
from workers.engine.observe import completed
from workers.loop.task import Task
from workers.model.conversation import converse
from workers.model.outside import Outside
from workers.model.programs import Program, is_program
from workers.model.steps import Steps

_REAL_WORLD = Outside()


def prepare(task: Task[Observed]) -> object:
    """An agent's state and notes are not in its Observed, where each turn would store them all again."""
    seen, spec = task.message.observation, task.run.spec
    notes = len(seen.memories) + seen.omitted.memories
    if not (spec.stepping and (notes or task.message.has_state)):
        return None
    if spec.profile(seen.actor_id).policy not in spec.stepping:
        return None
    agent = task.run.projection().runtime.minds[seen.actor_id]
    return Past(encode(agent.state), agent.memories[:notes])


async def decide(task: Task[Observed], outside: Outside = _REAL_WORLD) -> Commit:
    run, turn = task.run, task.message.turn
    profile = run.spec.profile(turn.actor_id)
    policy = run.loaded(run.spec.policies[profile.policy])
    observation = completed(task.message.observation, run.spec, task.message.withheld or ())
    if isinstance(policy, Person):
        return Commit(holds=[_waiting_for_input(observation)])
    if (key := ("program", profile.policy)) not in run.cache:
        run.cache[key] = Program(policy) if is_program(policy) else None
    if (program := run.cache[key]) is None:
        prompt = run.loaded(profile.prompt) if profile.prompt else None
        return await _converse(Steps(task), outside.language_model(policy, turn, ""), observation, prompt)
    if program.turn_class:
        from workers.model.playing import play

        return await play(Steps(task), outside, policy, program, observation)
    # A learned policy sees through the world's `encode`.
    world = [run.rules.world] if getattr(policy, "needs_world", False) else []
    return Commit([Decided(turn=turn, decision=await program.decide(observation, None, *world))])


def timeout_s(task: Task[Observed]) -> float:
    return task.run.header.limits.call_timeout_s


async def _converse(steps: Steps, model: LanguageModel, observation: Observation, prompt: Any) -> Commit:
    try:
        return steps.finished(Commit([await converse(steps, model, observation, prompt)]))
    except asyncio.CancelledError:
        if steps.stopped is None:
            raise
        return steps.stopped


def _waiting_for_input(observation: Observation) -> Hold:
    return Hold(
        id=call_hold_id(observation.request_id, 0),
        kind="input",
        error_class=Rejected.error_class,
        code="needs_input",
        message=f"It is the turn of {observation.actor_id}, whom a person plays.",
        stops_run=False,
        request_id=observation.request_id,
        observation=observation,
    )
