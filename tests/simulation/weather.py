"""When faults strike. Each seed has only a few kinds, since with all at once they would hide each other."""

from collections import Counter

from tests.simulation.process import Crash, LostReply

MOST_FAULTS = 10
MOST_OF_A_KIND = 4

_CHANCE = 0.08
_LONGEST_STORM = 500  # In lines of the diary.


class Weather:
    """`fired` counts the faults that struck, by name."""

    def __init__(self, simulation, faults):
        self._simulation, rng = simulation, simulation.rng
        self.faults = rng.sample(faults, min(len(faults), rng.randint(2, 5)))
        self.fired = Counter()
        self.failing_calls = 0
        self.mishaps = []

    @property
    def is_stormy(self):
        has_time = len(self._simulation.history.diary) < _LONGEST_STORM
        return has_time and bool(self.faults) and self.fired.total() < MOST_FAULTS

    def maybe_strike(self, victim, moment):
        simulation = self._simulation
        if not (self.is_stormy and simulation.rng.random() < _CHANCE):
            return
        fault = simulation.rng.choice(self.faults)
        if self.fired[fault.__name__] >= MOST_OF_A_KIND:
            return
        simulation.note(f"{fault.__name__}? {victim.name}, {moment}")
        try:
            if fault(simulation, victim):
                self._count(fault.__name__)
        except (Crash, LostReply):
            self._count(fault.__name__)
            raise

    def fails_call(self):
        if not (self.failing_calls and self.is_stormy and self.fired["flaky_policy"] < MOST_OF_A_KIND):
            return False
        self.failing_calls -= 1
        self._count("flaky_policy")
        return True

    def next_mishap(self):
        """How the tool that is being called goes wrong, if it does."""
        if not (self.mishaps and self.is_stormy and self.fired["flaky_tool"] < MOST_OF_A_KIND):
            return None
        self._count("flaky_tool")
        return self.mishaps.pop(0)

    def _count(self, name):
        self.fired[name] += 1
        self._simulation.note(f"{name}!")
