"""The model role: it asks an agent's policy for a Decision."""

import msgspec

from bus.plan import Commit
from contracts.encoding import storable
from contracts.envelopes import Decided, Observed
from contracts.errors import InvalidInput, place_of
from contracts.messages import Decision, Observation
from contracts.model import Model
from workers.engine.observing import completed
from workers.loop.duties import Errand
from workers.model.conversing import converse

_DECISIONS = msgspec.json.Decoder(Decision)


async def decide(errand: Errand[Observed]) -> Commit:
    run, turn = errand.run, errand.message.turn
    profile = run.spec.profile(turn.actor_id)
    policy = run.loaded(run.spec.policies[profile.policy])
    observation = completed(errand.message.observation, run.spec)
    if hasattr(policy, "decide"):
        # A learned policy sees through the world's `encode`.
        world = [run.rules.world] if getattr(policy, "needs_world", False) else []
        return Commit([Decided(turn=turn, decision=await _ask(policy, observation, *world))])
    return await converse(errand, policy, observation, run.loaded(profile.prompt) if profile.prompt else None)


def timeout_s(errand: Errand[Observed]) -> float:
    return errand.run.header.limits.call_timeout_s


async def _ask(policy: Model, observation: Observation, *world: object) -> Decision:
    reply = await policy.decide(observation, *world)
    try:
        if not isinstance(reply, Decision):
            raise InvalidInput("invalid_reply", f"It is {reply!r:.80}. Return a hortus.Decision.")
        # Through its bytes, which checks its types and leaves the policy no hold on its arguments.
        return _DECISIONS.decode(storable(reply, "It"))
    except (InvalidInput, msgspec.ValidationError) as error:
        # A program cannot be shown its mistake, as a language model can.
        raise InvalidInput(
            "invalid_reply", f"{place_of(policy, 'decide')} gave a faulty reply. {error}"
        ) from None
