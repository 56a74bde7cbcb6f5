"""A sim, a training or a solve on another machine: whose code it is, and going on without the original."""

import shutil
from contextlib import closing
from pathlib import Path

import pytest
from msgspec.structs import replace

import hortus
from bus.connection.location import Location
from bus.storage import catalogue
from hortus.files import write_whole
from hortus.policies.trained import checkpoints, paths
from hortus.runs.consent import needing_consent
from hortus.spec.pin import pin_driven
from hortus.studies.driver import Sim
from tests.hortus.train.kit import LAMPS, needs
from tests.support.project import Project
from tests.support.waiting import wait_until

TELLTALE = """
import os
if mark := os.environ.get("MARK"):
    open(mark, "w").close()
"""
FUSSY = """
import hortus

class Policy:
    async def decide(self, observation):
        assert "MARK" in os.environ, "It plays only on the other machine."
        return hortus.Decision(action="press", arguments={"button": observation.view["lit"]})
"""


@pytest.fixture
def elsewhere(tmp_path_factory, heavy):
    with closing(Project(tmp_path_factory.mktemp("elsewhere"))) as other:
        other.env["MARK"] = str(other.root / "ran")
        yield other


def import_without_consent(project, elsewhere, name, *file_names):
    """Gives what `import` printed. The original is gone afterwards."""
    project.run("export", name, str(elsewhere.root / "run.hortus"))
    project.kill_everything()
    shutil.rmtree(project.root)
    imported = elsewhere.run("import run.hortus").stdout
    refusal = elsewhere.run("resume", name, code=2).stderr
    assert f"hortus resume {name} --accept-code" in refusal and "driver" not in refusal
    assert all(file in said for file in file_names for said in (imported, refusal))
    for line in ("runs", "status", f"replay --run {name}", f"table {name} metrics", f"export {name} again"):
        elsewhere.run(line, code=None)
    assert not (elsewhere.root / "ran").exists()
    return imported


def test_a_solve_names_its_evaluators(project, elsewhere):
    project.write("bowl.py", f"{TELLTALE}\ndef bowl(x):\n    return (x[0] - 1) ** 2\n")
    project.run("register bowl.py --yes")
    project.run("solve --objective bowl --x0 0 --max-evals 1 --run low", code=3)
    import_without_consent(project, elsewhere, "low", f"its stored copy of {project.root / 'bowl.py'}")
    assert elsewhere.json("resume low --accept-code max_evals=2", code=3)["points"] == 2
    assert (elsewhere.root / "ran").exists()


def test_an_unfinished_sim_carries_its_world_and_policies_and_goes_on(project, elsewhere):
    project.write("recipes/lamps.py", LAMPS.read_text() + TELLTALE)
    project.write("fussy.py", TELLTALE + FUSSY)
    line = "sim lamps builder=game run=set at_once=1 policy_uris=random://,python://fussy.py:Policy"
    (ended,) = project.json(line, code=3)["episodes"]
    import_without_consent(project, elsewhere, "set", "lamps", "fussy.py")
    report = elsewhere.json("resume set --accept-code")
    assert (report["status"], report["episodes"][0]) == ("finished", ended)
    assert report["episodes"][1]["reward"] == 5
    assert (elsewhere.root / "ran").exists()


@needs("stable_baselines3", "train")
def test_an_unfinished_training_goes_on_from_its_copied_checkpoint(project, elsewhere):
    project.write("recipes/lamps.py", LAMPS.read_text() + TELLTALE)
    project.start("train lamps run=jack total_timesteps=10_000_000")
    (file,) = wait_until(
        lambda: paths.trained(project.root / ".hortus"), "there is a checkpoint", deadline_s=150
    )
    project.kill_everything()
    saved = checkpoints.load(file)
    steps, folder = (
        saved.description.origin.timesteps,
        paths.training_folder(elsewhere.root / ".hortus", "jack"),
    )
    assert str(folder) in import_without_consent(project, elsewhere, "jack", "lamps")
    saved.save(folder / paths.CHECKPOINT)
    resumed = elsewhere.run(f"resume jack --accept-code total_timesteps={steps + 1} --json")
    assert f"goes on from its checkpoint of {steps:,} steps" in resumed.stderr
    assert (resumed.json["status"], len(resumed.json["episodes"])) == ("finished", 2)


@needs("stable_baselines3", "train")
def test_a_training_that_has_learned_asks_for_its_checkpoint_and_is_then_judged(project, elsewhere):
    project.write("recipes/lamps.py", LAMPS.read_text())
    with closing(Location(project.root / ".hortus").open()) as store:
        project.start("train lamps run=jack total_timesteps=1 --pool nobody")
        wait_until(lambda: len(catalogue.names(store)) > 1, "the evaluation has begun", deadline_s=150)
    project.kill_everything()
    (file,) = paths.trained(project.root / ".hortus")
    saved, own = file.read_bytes(), paths.training_folder(elsewhere.root / ".hortus", "jack") / file.name
    import_without_consent(project, elsewhere, "jack", "lamps")
    assert f"Copy that to {own}" in elsewhere.run("resume jack --accept-code", code=2).stderr
    write_whole(own, saved)
    report = elsewhere.json("resume jack")
    assert (report["status"], Path(report["checkpoint"]), len(report["episodes"])) == ("finished", own, 2)


@pytest.mark.parametrize("config", [None, {"matchups": [{"spec": {"data": "AAAA"}}]}, {"matchups": [1]}])
def test_an_altered_driver_is_refused_without_a_traceback(config):
    spec = pin_driven(Sim.kind, Sim((), None))
    with pytest.raises(hortus.InvalidInput, match="was altered"):
        needing_consent(replace(spec, driver=replace(spec.driver, config=config)))
