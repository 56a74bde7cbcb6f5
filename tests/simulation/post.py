"""The hints on their way from the server to the workers."""

from bus import hints, keys
from tests.simulation.process import POOL


class Post:
    def __init__(self, simulation):
        self._subscription = simulation.store.client.pubsub()
        self._listeners = {}
        self.late = []

    def connect(self, process):
        channels = keys.hints(POOL, process.role), keys.parcels(process.name)
        self._listeners[process] = [channel.encode() for channel in channels]
        self._subscription.subscribe(*channels)

    def disconnect(self, process):
        del self._listeners[process]
        self._subscription.unsubscribe(keys.parcels(process.name))

    def collect(self):
        return [
            message for message in iter(self._subscription.get_message, None) if message["type"] == "message"
        ]

    def deliver(self):
        self._hand_out(self.collect())

    def release_late(self):
        late, self.late = self.late, []
        self._hand_out(late)

    def _hand_out(self, messages):
        for message in messages:
            for process, channels in self._listeners.items():
                if message["channel"] in channels:
                    process.notice(hints.read(message["data"]))
