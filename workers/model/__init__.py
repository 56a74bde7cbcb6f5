"""The model role: it asks an agent's policy for a Decision."""

from collections.abc import Sequence

import msgspec

from contracts.encoding import storable
from contracts.envelopes import Attempted, Decided, Observed, Record
from contracts.errors import InvalidInput, place_of
from contracts.messages import Decision
from workers.engine.observing import completed
from workers.served import ServedRun

_DECISIONS = msgspec.json.Decoder(Decision)


async def decide(run: ServedRun, observed: Observed, attempts: Sequence[Attempted]) -> Record:
    policy = run.policy(observed.turn.actor_id)
    reply = await policy.decide(completed(observed.observation, run.spec))
    try:
        if not isinstance(reply, Decision):
            raise InvalidInput("invalid_reply", f"It is {reply!r:.80}. Return a hortus.Decision.")
        # Through its bytes, which checks its types and leaves the policy no hold on its arguments.
        return Decided(turn=observed.turn, decision=_DECISIONS.decode(storable(reply, "It")))
    except (InvalidInput, msgspec.ValidationError) as error:
        # A program cannot be shown its mistake, as a language model can.
        raise InvalidInput(
            "invalid_reply", f"{place_of(policy, 'decide')} gave a faulty reply. {error}"
        ) from None
