"""What is stored apart from a run: `rm` takes episodes along, and no command leaves anything behind in silence."""

import pytest

import hortus
from bus import runs
from bus.connection.location import Location
from contracts.holds import PASSABLE, Hold
from hortus.files import write_whole
from hortus.policies.trained import paths
from hortus.recipes import EnvConfig
from hortus.recipes.builtin import navigation
from hortus.runs import lookup
from hortus.runs.consent import trusted_driver
from hortus.runs.holds import answers_for
from hortus.spec.pin import pin_driven
from hortus.verbs.training_setup import planned
from tests.hortus.train.kit import save_checkpoint


def test_a_sims_archive_has_its_episodes_and_rm_takes_them_but_not_their_forks(project):
    played = project.json("sim navigation builder=env run=set episodes=2 env.num_agents=1 env.max_ticks=1")
    episodes = [each["run"] for each in played["episodes"]]
    assert played["seconds"] >= max(project.summary(name)["seconds"] for name in episodes)
    fork = project.json("fork --at-tick 1", episodes[0])["run"]
    assert fork.startswith(episodes[0])
    assert project.run("export set set.hortus").stderr == ""
    assert "--run NAME" in project.run("import set.hortus", code=2).stderr

    assert project.json("rm set") == {"run": "set", "removed": True, "episodes": episodes, "kept": None}
    assert [each["run"] for each in project.json("runs")] == [fork]
    assert not [file for file in project.root.glob(".hortus/logs/set-*") if fork[-6:] not in file.name]

    assert project.run("import set.hortus run=copy").stdout.splitlines() == [
        "Imported copy, which is finished.",
        "Nothing that it names runs until you say so: hortus resume copy --accept-code",
    ]
    assert [each["run"][:5] for each in project.json("runs --match copy-")] == ["copy-"] * 2
    assert project.json("resume copy --accept-code")["summary"] == played["summary"]


def test_a_trainings_checkpoint_outlasts_rm_and_its_copy_gets_a_folder_of_its_own(project):
    data_dir = project.root / ".hortus"
    checkpoint, store = save_checkpoint(data_dir, "alice"), Location(data_dir).open()
    training = planned(navigation.trainer(), "alice", data_dir, seed=0, wandb=False)
    runs.create(store, "alice", pin_driven("train", training), hortus.Limits())
    store.close()

    assert f"copy the folder {checkpoint.parent}" in project.run("export alice alice.hortus").stderr
    own = paths.training_folder(data_dir, "bob")
    assert str(own) in project.run("import alice.hortus --run bob --accept-code").stdout
    assert trusted_driver(lookup.opened("bob", data_dir, None)).file.parent == own

    assert f"delete the folder {checkpoint.parent}" in project.run("rm alice").stdout
    assert checkpoint.exists()


def test_export_names_the_checkpoint_that_a_run_plays(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    agents = [hortus.Agent("ann", policy=f"file://{save_checkpoint(tmp_path)}")]
    spec = hortus.RunSpec(world=EnvConfig().run_spec().world, agents=agents, max_ticks=1)
    with pytest.warns(UserWarning, match=r"copy it to the same path: .*/policies/\w+\.safetensors"):
        hortus.testing.run(spec, check=False).export("run.hortus")


def test_a_file_is_written_through_a_link(tmp_path):
    (link := tmp_path / "link.html").symlink_to(tmp_path / "real.html")
    write_whole(link, b"new")
    assert link.is_symlink() and (tmp_path / "real.html").read_bytes() == b"new"


@pytest.mark.parametrize("code", PASSABLE)
def test_a_hold_that_an_agent_may_pass_offers_that(code):
    assert answers_for(Hold(id="h", kind="model", error_class="", code=code, message="")) == [
        "failed",
        "retry",
    ]
