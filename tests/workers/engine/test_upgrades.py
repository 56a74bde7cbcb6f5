"""An old log still folds after its world's events have changed."""

import pytest

from contracts.errors import InvalidInput
from contracts.world import Event, World
from tests.workers.engine.table import Table


def scales(event):
    class Scales(World[int]):
        events = (event,)

        def initial(self, context):
            return 0

        def observe(self, state, actor_id):
            return state

        def end_tick(self, state, context):
            return [event(2)]

        def evolve(self, state, event, actor_id):
            return state + getattr(event, event.__struct_fields__[0])

    return Scales()


class First:
    class Weighed(Event):
        kilos: int


class Third:
    class Weighed(Event):
        version = 3
        grams: int

        @classmethod
        def upgrade(cls, payload, version):
            return {"weight": payload["kilos"]} if version == 1 else {"grams": 1000 * payload["weight"]}


class Unversioned:
    class Weighed(Event):
        grams: int


class Renamed:
    class Measured(Event):
        kilos: int


def logged(event):
    table = Table(scales(event))
    table.tick()
    return table


def test_an_old_event_passes_through_each_upgrade_and_the_digest_stays():
    table = logged(First.Weighed)
    upgraded = table.refolded(scales(Third.Weighed))
    assert (upgraded.state, upgraded.position) == (2000, table.projection.position)


@pytest.mark.parametrize(
    ("written", "read", "advice"),
    [
        (First.Weighed, Unversioned.Weighed, "raise its `version`"),
        (Third.Weighed, First.Weighed, "version 3, newer than"),
        (First.Weighed, Renamed.Measured, "Keep their class"),
    ],
)
def test_an_event_that_no_longer_fits_says_what_to_do(written, read, advice):
    with pytest.raises(InvalidInput, match=advice):
        logged(written).refolded(scales(read))
