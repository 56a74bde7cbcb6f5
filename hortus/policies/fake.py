"""`FakeModel`, a deterministic policy that needs no model."""

from collections.abc import Sequence
from random import Random

from msgspec.structs import force_setattr

from contracts.encoding import Strict
from contracts.errors import InvalidInput
from contracts.messages import Decision, Observation
from hortus.policies import fake_garden

MAX_DELAY_MS = 86_400_000


class FakeModel(Strict, frozen=True):
    """A deterministic policy. In the garden it walks to water, drinks and explores; elsewhere it waits.

    script: if given, an agent's nth turn gets the nth Decision instead, and the last one repeats.
    latency_ms: how long each decision takes.
    jitter_ms: up to this much longer, drawn from the observation's seed.
    """

    script: Sequence[Decision] = ()
    latency_ms: float = 0
    jitter_ms: float = 0

    def __post_init__(self) -> None:
        if not isinstance(self.script, Sequence) or not all(isinstance(d, Decision) for d in self.script):
            raise InvalidInput(
                "bad_script",
                "A FakeModel's script must be a list of Decisions, such as [hortus.Decision(action='wait')].",
            )
        force_setattr(self, "script", tuple(self.script))  # The caller's list may change later.
        for name, delay in (("latency_ms", self.latency_ms), ("jitter_ms", self.jitter_ms)):
            if not isinstance(delay, int | float) or not 0 <= delay <= MAX_DELAY_MS:
                raise InvalidInput(
                    "bad_policy_option",
                    f"{name} cannot be {delay!r}. Give a number of milliseconds from 0 to {MAX_DELAY_MS:,}.",
                )

    async def decide(self, observation: Observation) -> Decision:
        if self.latency_ms or self.jitter_ms:
            import asyncio  # Imported here because it is slow to import, and training does not need it.

            extra_ms = self.jitter_ms * Random(observation.seed).random()
            await asyncio.sleep((self.latency_ms + extra_ms) / 1000)
        if self.script:
            return self.script[min(observation.turn, len(self.script) - 1)]
        if fake_garden.recognises(observation.view):
            return fake_garden.decide(observation)
        return Decision(goal="Pass the time", action="wait", reason="No script, and this is not a garden")
