import pytest

from bus import keys
from bus.connection.location import Location
from contracts.spec import Limits
from hortus import Run
from hortus.runs.consent import trusted_driver
from hortus.runs.driver import Request
from hortus.runs.handle import Handle
from hortus.runs.options import ResumeOptions
from hortus.runs.resume import resume_run
from hortus.runs.server import Server
from hortus.spec.pin import pin_driven
from tests.hortus.runs.squares import Squares, square


@pytest.fixture
def server(tmp_path, heavy):
    server = Server(Location(tmp_path / "data"))
    yield server
    server.store.close()


def test_a_driver_starts_again_from_the_top_and_pays_for_nothing_twice(server, tmp_path):
    diary = tmp_path / "diary"
    spec = pin_driven("squares", Squares(str(diary), count=6, pause_at=4), [square])
    handle = Handle(server, server.start("sum", spec, Limits(), ResumeOptions()))
    run = Run(handle)
    assert (run.status, run.pause_reason, run.decisions) == ("paused", "tired", 4)

    resume_run(handle, ResumeOptions(settings={"count": "6"}))
    assert run.status == "finished"
    assert trusted_driver(handle).report(handle).fields == {"total6": 55}

    resume_run(handle, ResumeOptions(settings={"count": "7"}))
    assert trusted_driver(handle).report(handle).fields == {"total7": 91}
    assert sorted(diary.read_text().split()) == list("0123456")
    assert run.replay().digest == run.digest
    assert run.trace(f"{run.uid}-n3").tool_result.value == 9


def test_a_temporary_run_leaves_nothing_behind(server, tmp_path):
    diary = str(tmp_path / "diary")
    spec = pin_driven("squares", Squares(diary, count=0), [square])
    with server.temporary_run(spec, ["executor"], ResumeOptions()) as context:
        (result,) = context.call([Request("one", "square", {"number": 5, "diary": diary})])
    assert result.value == 25
    assert not server.store.client.exists(keys.TEMPORARY_RUNS, *keys.of(context.run.uid))
