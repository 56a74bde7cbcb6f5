"""The hints on their way from the server to the workers."""

from bus import keys
from bus.queue import notifications
from tests.simulation.process import POOL


class Post:
    def __init__(self, simulation):
        self._subscription = simulation.store.client.pubsub()
        self._listeners = {}
        self.late = []

    def connect(self, process):
        channels = keys.notifications(POOL, process.role), keys.deliveries(process.name)
        self._listeners[process] = [channel.encode() for channel in channels]
        self._subscription.subscribe(*channels)

    def disconnect(self, process):
        del self._listeners[process]
        self._subscription.unsubscribe(keys.deliveries(process.name))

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
                    process.notify(notifications.read(message["data"]))
