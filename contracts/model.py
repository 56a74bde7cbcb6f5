"""What a policy is."""

from typing import Protocol

from contracts.messages import Decision, Observation


class Model(Protocol):
    """Whatever decides for an agent.

    One instance serves many agents at once and is built again after a crash, so it keeps no state that
    matters. It may raise `NetworkFailure` or `ModelTimeout` to be asked again; any other exception holds
    the run.
    """

    async def decide(self, observation: Observation) -> Decision: ...
