"""`RandomModel`, a policy that acts at random. It is the baseline that other policies should beat."""

from random import Random

from contracts.encoding import Strict
from contracts.ids import EVERYONE
from contracts.messages import Decision, Observation
from hortus.policies.schema_samples import Sampler

_BUILT_IN = ("send_message", "remember", "wait")


class RandomModel(Strict, frozen=True):
    """Picks an action and its arguments from the observation's seed alone.

    It picks a built-in action only if there is no other.
    """

    async def decide(self, observation: Observation) -> Decision:
        tools = [tool for tool in observation.tools if tool.name not in _BUILT_IN] or observation.tools
        if not tools:
            return Decision(goal="Try anything", action="wait", reason="There is nothing to try")
        sampler = Sampler(Random(observation.seed))
        tool = sampler.pick(tools)
        arguments = sampler.arguments(tool.parameters)
        if tool.name == "send_message":  # A made-up name would reach nobody.
            arguments["to"] = EVERYONE
        return Decision(goal="Try anything", action=tool.name, arguments=arguments, reason="Chosen at random")
