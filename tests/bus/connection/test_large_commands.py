"""A command's timeout allows for its size."""

from contextlib import closing

from bus.connection.location import Location
from tests.support.proxies import Proxy


def test_a_script_may_take_longer_to_send_than_the_timeout_of_the_socket(own_redis):
    with closing(Proxy(own_redis)) as proxy:
        with closing(Location(redis_url=f"{proxy.url}?socket_timeout=2").open()) as store:
            store.script("renew", "gone", "nobody", 0)
            proxy.bytes_per_s, store.patience_s = 2_000_000, 0
            store.script("renew", "gone", "x" * 6_000_000, 0)
        assert store.outages == 0
