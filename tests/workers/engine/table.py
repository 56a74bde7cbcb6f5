"""The engine with no bus around it: calls go in by hand."""

import msgspec

from contracts.encoding import encode
from contracts.messages import Observation, ToolCall
from contracts.records import Called, TurnInfo
from contracts.spec import Limits, RunSpec
from hortus.spec.pin import pin
from tests.simulation.orchard import Orchard, pickers
from workers.engine.observe import observe
from workers.engine.projection import Projection
from workers.engine.rules import Rules
from workers.engine.tick import advance


def pick(tree):
    return "pick", {"tree": tree}


def say(text, to="all"):
    return "send_message", {"to": to, "text": text}


def remember(text):
    return "remember", {"text": text}


WAIT = "wait", {}


class Table:
    def __init__(self, world=None, agents=None, *, uid="run", **options):
        world = world or Orchard()
        spec = RunSpec(world=world, agents=agents or pickers(), **options)
        self.uid, self.spec, self.rules = uid, pin(spec, Limits(), portable=False).spec, Rules(world)
        self.projection, self.pages = Projection(uid, self.spec, self.rules), []

    def see(self, actor_id):
        """An Observation, as it reaches a policy."""
        return msgspec.json.decode(encode(observe(self.projection, actor_id)), type=Observation)

    def call(self, actor_id, choice):
        """A call on what the agent sees now. It has no effect until it is applied."""
        projection, (action, arguments) = self.projection, choice
        request_id, ledger = projection.request_id(actor_id), projection.runtime
        roster = 0 if projection.is_free else len(projection.due())
        return Called(
            turn=TurnInfo(
                request_id, actor_id, ledger.tick, ledger.world_revision, projection.position, roster
            ),
            call=ToolCall(
                request_id=request_id,
                actor_id=actor_id,
                tick=ledger.tick,
                world_revision=ledger.world_revision,
                action=action,
                arguments=arguments,
            ),
        )

    def apply(self, *calls, inputs=()):
        """Each answered agent's error code, or "ok"."""
        step = advance(self.projection, calls, iter(inputs))
        self.pages += step.draft.pages()
        return {answer.turn.actor_id: answer.result.code or "ok" for answer in step.answers}

    def tick(self, **choices):
        """All who are due act, and those who are not named wait."""
        return self.apply(
            *(self.call(actor_id, choices.get(actor_id, WAIT)) for actor_id in self.projection.due())
        )

    def refolded(self, world=None):
        projection = Projection(self.uid, self.spec, Rules(world) if world else self.rules)
        for page in self.pages:
            projection.fold_page(msgspec.json.decode(encode(page), type=type(page)))
        return projection
