"""Outside tools in a simulation: they note when they take effect, go wrong, and wait for a person."""

import asyncio
from collections import Counter
from contextlib import suppress

from bus.storage.holds import read_holds
from contracts.errors import CutOff, InvalidInput, Unreachable
from contracts.records import Called, record_key
from hortus.runs.holds import answer_hold


class Watched:
    """A scenario's tool as a worker loads it."""

    def __init__(self, tool, simulation):
        self._tool, self._simulation = tool, simulation

    def prepare(self, arguments, context):
        simulation, function = self._simulation, self._tool.prepare(arguments, context)

        async def watched():
            mishap = simulation.weather.next_mishap()
            if mishap == "unreachable":
                raise Unreachable("refused")
            simulation.note(f"{self._tool.schema.name} takes effect for {context.request_id}")
            simulation.history.tool_runs.append(context.request_id)
            if mishap == "cut off":
                raise CutOff("reset")
            if mishap == "hangs":
                await asyncio.Event().wait()
            return function()

        return watched


def flaky_tool(simulation, victim):
    mishap = simulation.rng.choice(["unreachable", "cut off", "hangs"])
    simulation.weather.mishaps += [mishap] * simulation.rng.choice([1, 3])
    return False  # It has struck only once a call goes wrong.


def answer_a_hold(simulation):
    """Any that is open, in any way that fits. A hold that is listed must take its answer."""
    holds = [hold for hold in read_holds(simulation.store, simulation.uid) if hold.tool]
    if not holds:
        return False
    hold = simulation.rng.choice(sorted(holds, key=lambda hold: hold.id))
    fitting = ["approved", "approved", "denied"] if hold.kind == "approval" else ["done", "failed", "retry"]
    answer = simulation.rng.choice(fitting)
    simulation.note(f"{hold.id} is answered: {answer}")
    try:
        answer_hold(simulation.person.store, simulation.uid, hold.id, answer)
    except InvalidInput as refusal:
        assert refusal.code == "run_ended", refusal
    else:
        simulation.history.answers.append((hold, answer))
    return True


def hasty_answer(simulation, victim):
    """The person answers while the workers are still busy."""
    return answer_a_hold(simulation)


def repeated_answer(simulation, victim):
    """The person gives an old answer again, which must not settle a newer hold."""
    if not simulation.history.answers:
        return False
    hold, answer = simulation.rng.choice(simulation.history.answers)
    with suppress(InvalidInput):  # A rollback may have forgotten the hold.
        answer_hold(simulation.person.store, simulation.uid, hold.id, answer)
    return True


def check_effects(outcome):
    """A `once` tool runs again only on a person's word, and none runs without the approval that it needs.

    A store that is rolled back forgets intents and answers, so nothing is promised then.
    """
    history = outcome.history
    if history.rollbacks:
        return
    answers = Counter((hold.request_id, answer) for hold, answer in history.answers)
    for request_id, count in Counter(history.tool_runs).items():
        terms = outcome.spec.outside[outcome.records[record_key(Called, request_id)].call.action].terms
        assert terms.effect != "once" or count <= 1 + answers[request_id, "retry"], (
            f"{request_id} took effect {count} times"
        )
        assert not terms.approval or answers[request_id, "approved"], f"{request_id} ran without approval"
