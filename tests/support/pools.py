"""Standing workers."""

from contracts.routes import WORLD_ROLES
from tests.support.waiting import wait_until


class Pool:
    """`workers` has the latest worker of each role. They serve the pool `standing`."""

    OPTION = "--pool=standing"

    def __init__(self, project):
        self._project = project
        self.workers = {}

    def start(self, roles=WORLD_ROLES):
        """Start a worker of each role, and wait until they all serve."""
        for role in roles:
            self._spawn(role)
        pids = {self.workers[role].pid for role in roles}
        wait_until(
            lambda: pids <= {worker["pid"] for worker in self._project.json("status")["workers"]},
            "`status` lists the workers",
        )
        return dict(self.workers)

    def replace_the_dead(self):
        """As a service manager would."""
        for role, worker in self.workers.items():
            if worker.code is not None:
                self._spawn(role)

    def _spawn(self, role):
        self.workers[role] = self._project.start("worker", role, self.OPTION)
