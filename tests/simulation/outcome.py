"""What a simulation left in the store, read once for all the checkers."""

from collections import defaultdict

from bus.storage import evidence, log
from tests.simulation.scenario import modules_of
from tests.simulation.simulator import simulated
from workers.engine.projection import Projection
from workers.engine.rules import Rules
from workers.usercode.loader import world_of

CHECKERS = {name: module.check for name, module in modules_of("tests.simulation.checkers").items()}


class Outcome:
    """`events_of` has each request's events, with the lengths to which they brought the log."""

    def __init__(self, simulation):
        self.simulation, self.history = simulation, simulation.history
        self.store, self.uid, self.spec = simulation.store, simulation.uid, simulation.spec
        self.rules = Rules(world_of(self.spec, simulation.scenario.pinned.load))
        self.run = simulation.header()
        self.events = list(log.events(self.store, self.uid, after=0, until=self.run.length))
        self.evidence = list(evidence.scan(self.store, self.uid))
        self.records = {record.key: record for record in reversed(self.evidence)}
        self.events_of = defaultdict(list)
        for length, event in self.events:
            self.events_of[event.request_id].append((length, event))

    def recorded(self, stage):
        return {
            record.turn.request_id: record for record in self.records.values() if isinstance(record, stage)
        }

    def new_projection(self):
        return Projection(self.uid, self.spec, self.rules)

    def prefixes(self):
        """One projection, at each length of the log in turn."""
        projection = self.new_projection()
        yield projection
        for _, event in self.events:
            projection.apply(event)
            yield projection


def simulate(scenario, seed, *, checkers=None, **options):
    """Play a scenario through the faults that `seed` draws, and hold the outcome to every promise."""
    with simulated(scenario, seed, **options) as simulation:
        try:
            simulation.play()
            outcome = Outcome(simulation)
            for check in checkers or (*CHECKERS.values(), *scenario.checks):
                check(outcome)
        except Exception as failure:
            diary = "\n".join(line for line in simulation.history.diary if not line.endswith("steps"))
            failure.add_note(f"{diary[-3000:]}\nSeed {seed}, after {dict(simulation.weather.fired)}.")
            failure.add_note(f"Play it again with HORTUS_SEEDS={seed}:{seed + 1}")
            raise
    return outcome
