"""A `once` tool waits for the replicas, however far away they are, if the server will tell of them."""

import socket
import socketserver
import threading
import time
from contextlib import suppress

import pytest

from bus.connection.location import Location
from bus.connection.persistence import ReplicaCheck
from tests.fleet.nodes import LOOPBACK, Shard
from tests.support.waiting import wait_until
from tests.workers.executor.desks import Desk

DISTANCE_S = 0.25


class SlowLink(socketserver.ThreadingTCPServer):
    """All that the node sends arrives late."""

    daemon_threads = True

    def __init__(self, node):
        super().__init__((LOOPBACK, 0), None)
        self._node = node
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def finish_request(self, client, _address):
        def relay(source, target, delay_s):
            with suppress(OSError):
                while data := source.recv(1 << 20):
                    time.sleep(delay_s)
                    target.sendall(data)

        with socket.create_connection((LOOPBACK, self._node.port)) as node:
            threading.Thread(target=relay, args=(node, client, DISTANCE_S), daemon=True).start()
            relay(client, node, 0)


@pytest.fixture
def shard(start_node):
    primary, replica = start_node({"repl-diskless-sync-delay": 0}), start_node()
    with SlowLink(primary) as link:
        replica.client.replicaof(*link.server_address)
        (shard := Shard(primary, replica, ())).wait_for_replica()
        yield shard
        link.shutdown()


def test_once_tools_run_although_the_replica_is_far_away(project, shard):
    desk = Desk(project, agents=20)
    desk.start(f"--redis-url=redis://{shard.primary.address}").wait(0)
    assert sorted(call["cents"] for call in desk.calls()) == list(range(20))


def test_a_check_passes_only_once_the_replica_has_the_write(shard):
    store = Location(redis_url=f"redis://{shard.primary.address}").open()
    shard.replica.freeze()
    store.client.set("intent", "recorded")
    check = ReplicaCheck(store, "any")
    assert [check.passes(), check.passes()] == [False, False]

    shard.replica.thaw()
    wait_until(check.passes, "the check passes")
    assert shard.replica.client.get("intent") == "recorded"
    store.close()
