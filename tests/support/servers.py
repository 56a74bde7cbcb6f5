"""A Redis of the user's own."""

import shutil
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path

import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from bus.connection.embedded import find_program
from tests.support.waiting import wait_until


class OwnRedis:
    """On a private socket, and set up as the docs ask. `client.config_set` makes it worse."""

    def __init__(self):
        self.folder = Path(tempfile.mkdtemp(prefix="redis-", dir="/tmp"))  # A socket's path must be short.
        self.socket = self.folder / "socket"
        self.url = f"unix://{self.socket}"
        self.client = redis.Redis(unix_socket_path=str(self.socket), protocol=2, retry=Retry(NoBackoff(), 0))
        self.start()

    def start(self):
        settings = ["--port", "0", "--unixsocket", self.socket, "--save", "", "--logfile", "server.log"]
        durable = ["--appendonly", "yes", "--appendfsync", "always"]
        self.process = subprocess.Popen([find_program(), *settings, *durable], cwd=self.folder)
        wait_until(self._answers, "the server answers")

    def kill(self):
        self.process.kill()
        self.process.wait()

    def close(self):
        self.client.close()
        self.kill()
        shutil.rmtree(self.folder)

    def _answers(self):
        with suppress(redis.ConnectionError):
            return self.client.ping()
