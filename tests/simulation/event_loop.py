"""An event loop with a time of its own, so that the order of its callbacks depends on nothing real."""

import asyncio

_SOON_S = 0.5  # Later timers are timeouts, which no simulated call reaches.


class SimulatedLoop(asyncio.SelectorEventLoop):
    _now = 0.0

    def time(self):
        return self._now

    def run_until_idle(self):
        """Until every coroutine has ended, or waits for its worker."""
        while True:
            if not self._ready:
                due = min((timer.when() for timer in self._scheduled if not timer.cancelled()), default=None)
                if due is None or due > self._now + _SOON_S:
                    return
                self._now = max(self._now, due)
            self.call_soon(self.stop)
            self.run_forever()
