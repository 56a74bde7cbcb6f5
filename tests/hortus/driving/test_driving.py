import pytest

from bus import keys
from bus.location import Location
from contracts.spec import Limits
from hortus import Run, pinning
from hortus.driving import Request
from hortus.handle import Handle
from hortus.sites import Server
from hortus.watching import Serving
from tests.hortus.driving.squares import Squares, square


@pytest.fixture
def server(tmp_path, heavy):
    server = Server(Location(tmp_path / "data"))
    yield server
    server.store.close()


def test_a_driver_starts_again_from_the_top_and_pays_for_nothing_twice(server, tmp_path):
    diary = tmp_path / "diary"
    spec = pinning.pin_driven("squares", Squares(str(diary), count=6, pause_at=4), [square])
    handle = Handle(server, server.start("sum", spec, Limits(), Serving()))
    run = Run(handle)
    assert (run.status, run.pause_reason, run.decisions) == ("paused", "tired", 4)

    handle.resume(Serving(), settings={"count": "6"})
    assert run.status == "finished"
    assert handle.driver().report(handle).fields == {"total6": 55}

    handle.resume(Serving(), settings={"count": "7"})
    assert handle.driver().report(handle).fields == {"total7": 91}
    assert sorted(diary.read_text().split()) == list("0123456")
    assert run.replay().digest == run.digest
    assert run.trace(f"{run.uid}-n3").tool_result.value == 9


def test_an_errand_leaves_nothing_behind(server, tmp_path):
    diary = str(tmp_path / "diary")
    spec = pinning.pin_driven("squares", Squares(diary, count=0), [square])
    with server.errand(spec, ["executor"], Serving()) as session:
        (result,) = session.call([Request("one", "square", {"number": 5, "diary": diary})])
    assert result.value == 25
    assert not server.store.client.exists(keys.ERRANDS, *keys.of(session.run.uid))
