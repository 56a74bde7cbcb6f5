"""What an unfinished run waits for travels with it."""

from types import SimpleNamespace

import pytest

import hortus
from bus.storage import catalogue
from contracts.errors import CutOff
from hortus.runs import archive
from hortus.runs.handle import Handle
from hortus.testing.backend import InProcess
from tests.hortus.runs.stories import do, play, post, scripted
from tests.hortus.runs.village import village
from workers.usercode.loader import load


@hortus.tool()
def wire() -> str:
    """Send money, over a line that drops."""
    raise CutOff("line_dropped")


def moved(run, folder):
    site = InProcess(load)
    run.export(folder / "run.hortus")
    location = SimpleNamespace(data_dir=folder, open=lambda: site.store)
    name = archive.import_(location, folder / "run.hortus", name=None, accept_code=True)
    return hortus.Run(Handle(site, catalogue.find(site.store, name)))


@pytest.mark.parametrize("mode", ["lockstep", "free"])
def test_a_hold_and_input_that_the_log_lacks_are_taken_up_in_the_copy(tmp_path, mode):
    policy = scripted(do("harvest"), do("post"), do("harvest"))
    run = play(village(policy, names=["ann"], tools=[post], mode=mode))
    run.send("ann", "A letter")
    copy = moved(run, tmp_path)
    assert (copy.status, copy.waiting) == ("paused", run.waiting)
    for each in (run, copy):
        each.approve(each.waiting[0].id)
        each.resume(progress=False)
    assert (copy.status, copy.digest) == ("finished", run.digest)
    assert "outside" in {event.actor_id for event in copy.events()}


def test_a_once_tool_that_had_begun_stays_in_doubt(tmp_path):
    run = play(village(scripted(do("wire")), names=["ann"], tools=[wire]))
    (hold,) = moved(run, tmp_path).resume(progress=False).waiting
    assert (hold.kind, hold.id) == ("in_doubt", run.waiting[0].id)
