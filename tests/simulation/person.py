"""The user of a simulated run, who sends input and resumes it. Their replies get lost too."""

from bus import inputs
from bus.queue import members
from bus.resume import resume_in_pool
from contracts.errors import InvalidInput
from tests.simulation.process import POOL, LostReply, Wire


class Person:
    def __init__(self, simulation):
        self._simulation = simulation
        self.store = Wire(simulation.store, self._moment)

    def resume(self):
        simulation = self._simulation
        simulation.note("resume")
        for process in simulation.processes:
            members.beat(simulation.store, process.member)
        return resume_in_pool(self.store, simulation.header(), POOL)

    def maybe_send(self):
        """Any key, whether it was sent before or not."""
        simulation = self._simulation
        if simulation.scenario.inputs and simulation.weather.is_stormy and simulation.rng.random() < 0.05:
            self.send(simulation.rng.choice(list(simulation.scenario.inputs)))

    def send(self, key):
        simulation = self._simulation
        try:
            request_id = inputs.record(self.store, simulation.uid, key, simulation.scenario.inputs[key])
        except InvalidInput as refusal:
            assert refusal.code == "run_ended"
        else:
            simulation.note(f"sent {key} as {request_id}")
            simulation.history.input_ids.append((key, request_id))

    def attend(self, run):
        """Nothing is going on, so do what is left to do. Says whether there was anything."""
        simulation = self._simulation
        if simulation.scenario.attend(simulation):
            return True
        if run.status == "paused":
            return self.resume()
        sent = dict(simulation.history.input_ids)
        if run.is_asleep and (unsent := [key for key in simulation.scenario.inputs if key not in sent]):
            self.send(unsent[0])
            return True
        return False

    def _moment(self, moment):
        simulation = self._simulation
        simulation.now += 0.001
        if moment == "after" and simulation.weather.is_stormy and simulation.rng.random() < 0.1:
            raise LostReply
