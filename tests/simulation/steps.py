"""Steps in a simulation: a model whose every reply is new, and what must hold of the steps at the end."""

from collections import Counter

from contracts import log
from contracts.errors import NetworkFailure
from contracts.model import Completion
from contracts.records import Attempted
from hortus.analysis.trace import trace
from workers.model.outside import Outside
from workers.model.turn import Turn


class Stepping:
    """The scenario's policy takes its steps, and then the process decides as in any other scenario."""

    def __init__(self, process, think):
        self._process, self._think = process, think

    async def decide(self, observation, turn: Turn):
        await self._think(observation, turn)
        return await self._process.decide(observation)


class SimulatedOutside(Outside):
    def __init__(self, simulation, consumer):
        self._simulation, self._consumer = simulation, consumer

    def language_model(self, model, turn, name):
        return _Model(self._simulation, self._consumer, turn.request_id)


class _Model:
    def __init__(self, simulation, consumer, request_id):
        self._simulation, self._consumer, self._request_id = simulation, consumer, request_id

    def __repr__(self):
        return "simulated"

    async def complete(self, chat, *, schema, seed):
        history = self._simulation.history
        history.asked(self._consumer, self._request_id)
        if self._simulation.weather.fails_call():
            raise NetworkFailure("unavailable", "Try later.")
        self._simulation.note(f"{self._consumer} buys {chat[-1]['content']!r} for {self._request_id}")
        history.asks.append((self._request_id, chat[-1]["content"]))
        return Completion(text=f"answer {len(history.asks)}", tokens_in=3, tokens_out=4, cost_usd=0.0)


def check_costs(outcome):
    """A step is bought again only if a fault took it in flight, and exactly the recorded ones are counted."""
    history = outcome.history
    paid = [record for record in outcome.evidence if isinstance(record, Attempted) and record.exchange]
    assert outcome.run.tokens == 7 * len(paid), "the tokens are not those on record"
    keys = Counter((record.turn.request_id, record.step.key) for record in paid)
    assert max(keys.values()) == 1, "a step is on record twice"
    for (request_id, question), bought in Counter(history.asks).items() if not history.rollbacks else ():
        assert bought <= 1 + history.forfeits[request_id], f"{question!r} was bought {bought} times"


def check_kept(outcome):
    """Each turn added one note and one item of state, and both have the replies that its trace shows."""
    *_, folded = outcome.prefixes()
    for actor_id, agent in folded.runtime.minds.items():
        turns = [
            it.request_id for _, it in outcome.events if it.actor_id == actor_id and it.kind == log.STATE
        ]
        traces = [trace(outcome.store, outcome.run, request_id) for request_id in turns]
        heard = [sorted(step.output for step in it.steps if step.kind == "ask") for it in traces]
        assert agent.state.get("heard", []) == heard, f"{actor_id} kept other replies than those on record"
        assert [note.text for note in agent.memories] == list(map(str, heard))
        assert len(turns) == agent.turn
        assert all(step.is_used for it in traces for step in it.steps), "a step went unused"
