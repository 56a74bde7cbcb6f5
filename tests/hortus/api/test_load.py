"""`hortus.load` reads an archive with no server, and runs its code only with consent."""

import gc
import math
import tempfile
import time
import zipfile
from pathlib import Path

import msgspec
import pytest

import hortus
from bus import keys
from bus.storage import headers
from tests.hortus.runs.stories import VILLAGE_RECIPE, busy_village, do, in_garden, play, traces
from tests.hortus.runs.test_bad_archives import Shelf
from tests.hortus.runs.village import Harvest, Village, village
from workers.usercode import loader

STORED = Path(__file__).parents[2] / "release" / "stored" / "0.1.0"
TABLES = ("events", "decisions", "steps", "metrics", "points")


class Measured(Village):
    def metrics(self, state):
        return {"grain": sum(state.grain.values()), "most": math.inf, "least": -math.inf, "mean": math.nan}


class Failing(Village):
    def metrics(self, state):
        return {"share": 1 / 0}


class Hanging(Village):
    def metrics(self, state):
        time.sleep(60)


def in_world(world, **options):
    return play(msgspec.structs.replace(village(max_ticks=3), world=world), **options)


@pytest.fixture
def file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path / "run.hortus"


def refusal(attempt):
    with pytest.raises(hortus.InvalidInput) as refused:
        attempt()
    return refused.value


@pytest.mark.parametrize("make", [busy_village, lambda: in_world(Measured())], ids=["busy", "measured"])
def test_all_but_the_state_is_read_without_code_or_a_data_directory(file, monkeypatch, make):
    (run := make()).export(file)
    expected = repr([list(run.table(name)) for name in TABLES])  # NaN is not equal to itself.
    monkeypatch.setattr(loader, "built", lambda *_: pytest.fail("It loaded code."))
    loaded = hortus.load(file)
    assert repr([list(loaded.table(name)) for name in TABLES]) == expected
    assert (loaded.summary(), list(loaded.events()), traces(loaded)) == (
        run.summary(),
        list(run.events()),
        traces(run),
    )
    assert loaded.diff(run) is None
    assert list(file.parent.iterdir()) == [file]


def test_it_differs_from_another_run_as_its_original_does(file):
    run, other = play(in_garden()), play(in_garden("random://"))
    run.export(file)
    assert hortus.load(file).diff(other) == run.diff(other) is not None


def test_the_warnings_of_a_finished_run_are_kept(file):
    run = play(in_garden())
    run._handle.store.client.hset(keys.of(run.uid).run, mapping=headers.warning_fields("tools", "All failed"))
    run.export(file)
    assert hortus.load(file).summary().warnings == ("All failed",)


def test_the_state_needs_consent(file):
    (run := in_world(Measured())).export(file)
    loaded = hortus.load(file)
    for attempt in (lambda: loaded.state, loaded.replay):
        assert f"hortus.load({str(file)!r}, accept_code=True)" in str(refusal(attempt))
    trusted = hortus.load(file, accept_code=True)
    assert (trusted.state, trusted.replay(at=2)) == (run.state, run.replay(at=2))


@pytest.mark.parametrize(
    "change",
    [
        lambda run: run.resume(accept_code=True),
        lambda run: run.fork(0),
        lambda run: run.send("ann", "Hello"),
        lambda run: run.inject(Harvest()),
        lambda run: run.pause(),
        lambda run: run.cancel(),
        lambda run: run.answer("hold", do("wait")),
        lambda run: run.approve("hold"),
        lambda run: run.deny("hold"),
        lambda run: run.resolve("hold", "done"),
    ],
)
def test_it_cannot_be_changed_or_played(file, change):
    play(village(max_ticks=None, wake="message")).export(file)
    loaded = hortus.load(file, accept_code=True)
    before, error = loaded.summary(), refusal(lambda: change(loaded))
    assert (error.code, f"hortus import {file}" in str(error)) == ("read_only", True)
    assert (loaded.summary(), list(loaded.events(follow=True))) == (before, [])


def test_it_is_exported_again_with_its_metrics(file):
    (run := in_world(Measured())).export(file)
    hortus.load(file).export(file)
    assert hortus.load(file).to_pandas("metrics").equals(run.to_pandas("metrics"))
    assert hortus.load(file, accept_code=True).state == run.state


@pytest.mark.parametrize(("world", "why"), [(Failing(), "ZeroDivisionError"), (Hanging(), "world_timeout_s")])
def test_an_export_goes_on_without_metrics_that_cannot_be_worked_out(file, world, why):
    run = in_world(world, limits=hortus.Limits(world_timeout_s=0.5))
    with pytest.warns(UserWarning, match=f"metrics are not in the archive.*{why}"):
        run.export(file)
    assert "accept_code=True" in str(refusal(lambda: hortus.load(file).to_pandas("metrics")))


def test_metrics_of_a_state_that_was_not_played_are_left_out(file):
    run = in_world(Measured())
    run._handle.store.client.hset(keys.of(run.uid).run, "state_fingerprint", "another")
    with pytest.warns(UserWarning, match="metrics are not in the archive.*not the one that was played"):
        run.export(file)
    with zipfile.ZipFile(file) as package:
        assert "metrics.jsonl" not in package.namelist()


def test_an_archive_of_the_first_release_needs_consent_for_its_metrics():
    loaded = hortus.load(STORED / "garden.hortus")
    assert len(loaded.to_pandas("decisions")) == 24
    assert "neither a state nor metrics" in str(refusal(lambda: loaded.to_pandas("metrics")))
    trusted = hortus.load(STORED / "garden.hortus", accept_code=True)
    assert set(trusted.to_pandas("metrics").tick) == set(range(6))
    assert trusted.replay().digest == loaded.digest


def test_the_first_releases_paused_run_and_training_are_read():
    desk, learner = (hortus.load(STORED / f"{name}.hortus") for name in ("desk", "learner"))
    assert (desk.status, desk.waiting[0].tool) == ("paused", "refund")
    assert (learner.summary().kind, list(learner.table("metrics"))) == ("train", [])


def test_bad_input_is_refused(file):
    assert refusal(lambda: hortus.load(file)).code == "cannot_read"
    assert refusal(lambda: hortus.load(file.parent)).code == "cannot_read"
    assert "a path" in str(refusal(lambda: hortus.load(7)))
    assert "True or False" in str(refusal(lambda: hortus.load(file, accept_code="no")))
    play(in_garden()).export(file)
    Shelf(file.parent).rewrite("metrics.jsonl", lambda text: text + b'[0,"a","many"]\n')
    assert refusal(lambda: hortus.load(file)).code == "archive_damaged"


def test_its_temporary_files_go_with_it(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    loaded = hortus.load(STORED / "desk.hortus")
    assert list(tmp_path.rglob("desk.py"))
    del loaded
    gc.collect()
    assert not list(tmp_path.iterdir())


def test_it_has_the_metrics_that_were_played_whatever_has_become_of_the_files(project):
    metrics = (
        '    def metrics(self, state):\n        return {"ann": state.grain["ann"]}\n\n    def depends_on'
    )
    source = 'print("The code ran")\n' + VILLAGE_RECIPE.replace("    def depends_on", metrics)
    farm = project.write("farm.py", source)
    project.python("-c", "import farm, hortus; hortus.run(farm.small(), name='farm')")
    farm.write_text(source.replace('{"ann": state', '{"ann": -state'))
    assert project.json("export farm farm.hortus")["run"] == "farm"

    def printed(expression):
        return project.python("-c", f"from hortus import load; print({expression})").stdout

    assert printed("list(load('farm.hortus').table('metrics'))[-1]['value']") == "6.0\n"
    farm.unlink()
    assert "'ann': 6" in printed("load('farm.hortus', accept_code=True).state")

    project.run("import farm.hortus --run theirs")
    again = project.run("export theirs again.hortus")
    assert "metrics are not in the archive" in again.stderr
    assert "The code ran" not in again.stdout + again.stderr
