"""The model role's handler: it calls an agent's policy with an Observation."""

import msgspec

from bus.commit_plan import Commit
from contracts.encoding import storable
from contracts.errors import InvalidInput, place_of
from contracts.messages import Decision, Observation
from contracts.model import Model
from contracts.records import Decided, Observed
from workers.engine.observe import completed
from workers.loop.task import Task
from workers.model.conversation import converse

_DECISIONS = msgspec.json.Decoder(Decision)


async def decide(task: Task[Observed]) -> Commit:
    run, turn = task.run, task.message.turn
    profile = run.spec.profile(turn.actor_id)
    policy = run.loaded(run.spec.policies[profile.policy])
    observation = completed(task.message.observation, run.spec, task.message.withheld or ())
    if hasattr(policy, "decide"):
        # A learned policy sees through the world's `encode`.
        world = [run.rules.world] if getattr(policy, "needs_world", False) else []
        return Commit([Decided(turn=turn, decision=await _ask(policy, observation, *world))])
    return await converse(task, policy, observation, run.loaded(profile.prompt) if profile.prompt else None)


def timeout_s(task: Task[Observed]) -> float:
    return task.run.header.limits.call_timeout_s


async def _ask(policy: Model, observation: Observation, *world: object) -> Decision:
    reply = await policy.decide(observation, *world)
    try:
        if not isinstance(reply, Decision):
            raise InvalidInput("invalid_reply", f"It is {reply!r:.80}. Return a hortus.Decision.")
        # Encoding and decoding checks the types, and copies the arguments so the policy cannot change them.
        return _DECISIONS.decode(storable(reply, "It"))
    except (InvalidInput, msgspec.ValidationError) as error:
        # Unlike a language model, a program cannot be asked to correct its reply.
        raise InvalidInput(
            "invalid_reply", f"{place_of(policy, 'decide')} gave a faulty reply. {error}"
        ) from None
