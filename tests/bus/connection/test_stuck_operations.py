"""An operation that keeps failing holds its run. A server that is away is waited for."""

from contextlib import closing
from math import inf

import pytest
import redis

from bus.connection import store as stores
from bus.connection.location import Location
from bus.connection.store import Store
from bus.queue.notifications import Notification
from bus.storage.holds import read_holds
from tests.bus.conformance.bench import QUEUES, Bench
from tests.simulation.orchard import Orchard
from tests.support.proxies import Proxy, runs_script


class Painted(Orchard):
    def observe(self, state, actor_id):
        return "paint" * 1000


@pytest.fixture(autouse=True)
def no_doubt(monkeypatch):
    monkeypatch.setattr(stores, "_DOUBT_S", 0)


@pytest.fixture
def proxy(own_redis):
    with closing(Proxy(own_redis)) as proxy:
        yield proxy


@pytest.fixture
def store(proxy):
    with closing(Location(redis_url=proxy.url).open()) as store:
        store.patience_s = inf
        yield store


def refuse_commits(proxy):
    proxy.refuses = lambda request: b"paintpaint" in request
    return "cannot commit 3 messages"


def lose_takes(proxy):
    proxy.swallows = lambda request, reply: runs_script("take", request) and b"paintpaint" in reply
    return "cannot take from the model queue"


@pytest.mark.parametrize("obstruct", [refuse_commits, lose_takes])
def test_only_the_run_that_is_stuck_is_held_and_a_resume_finishes_it(store, proxy, obstruct):
    calm = Bench(store, name="calm", world=Painted()).play()
    wide, neighbour = Bench(store, name="wide", world=Painted()), Bench(store, name="neighbour")
    why = obstruct(proxy)

    def load(spec, code):
        return (wide if spec.world == wide.pinned.spec.world else neighbour).pinned.load(spec, code)

    worker = wide.worker(load=load)
    worker._width = 2  # Both runs are in one round from the start.
    for queue in QUEUES:
        worker.notify(Notification(neighbour.uid, queue))
    wide.play(worker)
    neighbour.play(worker)

    (hold,) = read_holds(store, wide.uid)
    assert (wide.header.status, hold.code) == ("paused", "operation_stuck")
    assert why in hold.message
    assert neighbour.header.status == "finished"

    proxy.refuses = proxy.swallows = lambda *_: False
    wide.resume(released=[hold.subject])
    wide.policy.asked.clear()
    assert wide.play(worker).header.digest == calm.header.digest


def test_a_server_that_is_away_is_waited_for(own_redis):
    def sleep(_seconds):
        if store.outages == 20:
            own_redis.start()

    store = Store(own_redis.client, sleep=sleep)
    store.patience_s = inf
    own_redis.kill()
    assert store.do(lambda client: client.incr("count")) == 1


def test_so_is_a_server_that_answers_everything_but_writes(own_redis):
    def sleep(_seconds):
        if store.outages == 6:
            own_redis.client.client_unpause()

    store = Store(redis.Redis.from_url(own_redis.url, socket_timeout=0.1), sleep=sleep)
    store.patience_s = inf
    own_redis.client.client_pause(600_000, all=False)
    assert store.do(lambda client: client.set("key", 1))
