"""Real servers on loopback ports, alone or as a cluster."""

import signal
import socket
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path

import redis
from redis.backoff import NoBackoff
from redis.crc import REDIS_CLUSTER_HASH_SLOTS, key_slot
from redis.retry import Retry

from bus import keys
from bus.connection.embedded import find_program
from bus.connection.location import ACL_RULES
from tests.support.waiting import wait_until

LOOPBACK = "127.0.0.1"
PASSWORD = "open-sesame"
CLUSTERED = {
    "cluster-enabled": "yes",
    "cluster-node-timeout": 2000,
    "cluster-replica-validity-factor": 0,  # A replica is promoted however far it is behind.
    "repl-diskless-sync-delay": 0,
    "repl-timeout": 600,  # A stopped replica stays connected for as long as a test needs.
}

_given_ports = set()


def free_port():
    while True:
        with socket.create_server((LOOPBACK, 0)) as listener:
            port = listener.getsockname()[1]
        if port not in _given_ports:
            _given_ports.add(port)
            return port


class Node:
    """`client` may do anything. It comes by a private socket, whatever the port demands."""

    def __init__(self, settings=None, *, tls=False):
        self._folder = tempfile.TemporaryDirectory(dir="/tmp")  # A socket's path must be short.
        self._socket = Path(self._folder.name) / "socket"
        self._settings, self._tls = settings or {}, tls
        self.client = redis.Redis(
            unix_socket_path=str(self._socket), protocol=2, retry=Retry(NoBackoff(), 0), decode_responses=True
        )
        for _ in range(3):  # Another process may take a port between its choice and its use.
            self._start()
            if self.is_alive:
                return
        raise AssertionError(f"The server does not start:\n{self._socket.with_name('log').read_text()}")

    @property
    def address(self):
        return f"{LOOPBACK}:{self.port}"

    @property
    def is_alive(self):
        return self._process.poll() is None

    def add_user(self, rules=ACL_RULES):
        """Gives the start of a URL's address."""
        self.client.execute_command("ACL", "SETUSER", "ann", "reset", "on", f">{PASSWORD}", *rules.split())
        return f"ann:{PASSWORD}@"

    def freeze(self):
        self._process.send_signal(signal.SIGSTOP)

    def thaw(self):
        self._process.send_signal(signal.SIGCONT)

    def kill(self):
        self._process.kill()
        self._process.wait()

    def close(self):
        self.client.close()
        self.kill()
        self._folder.cleanup()

    def _start(self):
        self.port, self.bus_port = free_port(), free_port()
        settings = {"bind": LOOPBACK, "unixsocket": self._socket, "cluster-port": self.bus_port}
        settings |= {"port": 0, "tls-port": self.port} if self._tls else {"port": self.port}
        settings |= {"appendonly": "yes", "appendfsync": "always", "save": "", "logfile": "log"}
        words = [
            word for name, value in (settings | self._settings).items() for word in (f"--{name}", str(value))
        ]
        self._process = subprocess.Popen([find_program(), *words], cwd=self._folder.name)
        wait_until(lambda: not self.is_alive or self._answers(), "the server answers")

    def _answers(self):
        with suppress(redis.ConnectionError):
            return self.client.ping()


class Shard:
    def __init__(self, primary, replica, slots):
        self.primary, self.replica, self.slots = primary, replica, slots

    def has(self, key):
        return key_slot(key.encode()) in self.slots

    def wait_for_replica(self):
        """Until it has all that the primary has now."""
        written = self.primary.client.info("replication")["master_repl_offset"]

        def has_caught_up():
            info = self.replica.client.info("replication")
            return info.get("master_link_status") == "up" and info["slave_repl_offset"] >= written

        wait_until(has_caught_up, "the replica has caught up")

    def fail_over(self):
        self.primary.kill()
        self.replica.thaw()
        wait_until(
            lambda: self.replica.client.info("replication")["role"] == "master", "the replica is promoted"
        )
        self.primary, self.replica = self.replica, None


class Cluster:
    """Three primaries with a replica each. `url` lists the primaries, for a user with `ACL_RULES`."""

    def __init__(self, nodes):
        self._nodes = nodes
        bounds = [REDIS_CLUSTER_HASH_SLOTS * part // 3 for part in range(4)]
        self.shards = [Shard(nodes[n], nodes[n + 3], range(bounds[n], bounds[n + 1])) for n in range(3)]
        (user,) = {node.add_user() for node in nodes}
        self.url = f"redis+cluster://{user}{','.join(shard.primary.address for shard in self.shards)}"
        self._form()

    def uid_of(self, run):
        return self.shard_of(keys.NAMES).primary.client.hget(keys.NAMES, run)

    def shard_of(self, key):
        return next(shard for shard in self.shards if shard.has(key))

    def shard_of_run(self, run):
        return self.shard_of(keys.of(self.uid_of(run)).run)

    def wait_for_replicas(self):
        for shard in self.shards:
            shard.wait_for_replica()

    def wait_until_whole(self):
        alive = [node for node in self._nodes if node.is_alive]
        primaries = {shard.primary.port for shard in self.shards}

        def agrees(node):
            owners = {owner[1] for _, _, owner, *_ in node.client.execute_command("CLUSTER", "SLOTS")}
            return owners == primaries and "cluster_state:ok" in node.client.execute_command(
                "CLUSTER", "INFO"
            )

        wait_until(lambda: all(map(agrees, alive)), "all nodes agree who serves each slot")

    def _form(self):
        for epoch, node in enumerate(self._nodes, 1):
            node.client.execute_command("CLUSTER", "SET-CONFIG-EPOCH", epoch)
        for shard in self.shards:
            shard.primary.client.execute_command("CLUSTER", "ADDSLOTSRANGE", shard.slots[0], shard.slots[-1])
        for place, node in enumerate(self._nodes):
            for other in self._nodes[:place]:
                node.client.execute_command("CLUSTER", "MEET", LOOPBACK, other.port, other.bus_port)
        self._wait_until_all_see(6, "master")
        for shard in self.shards:
            primary_id = shard.primary.client.execute_command("CLUSTER", "MYID")
            shard.replica.client.execute_command("CLUSTER", "REPLICATE", primary_id)
        self._wait_until_all_see(3, "slave")  # A primary votes only for a node that it knows as a replica.
        self.wait_for_replicas()
        self.wait_until_whole()

    def _wait_until_all_see(self, count, flag):
        def sees(node):
            return node.client.execute_command("CLUSTER", "NODES").count(flag) == count

        wait_until(lambda: all(map(sees, self._nodes)), f"each node sees {count} with the flag {flag}")
