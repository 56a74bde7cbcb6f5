import numpy as np
import pytest
import safetensors.numpy

import hortus
from contracts.spec import with_policy
from hortus.files import file_name
from hortus.recipes import ArenaConfig, EnvConfig
from tests.hortus.train.kit import save_checkpoint

SHORT = EnvConfig(num_agents=2, max_ticks=4)


@pytest.fixture
def data_dir(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path / ".hortus"


def play(uri, config=SHORT):
    return hortus.testing.run(with_policy(config.run_spec(), uri), check=False)


def refusal(uri, config=SHORT):
    with pytest.raises(hortus.InvalidInput) as refused:
        play(uri, config)
    return str(refused.value)


def test_each_uri_of_a_checkpoint_plays_the_same_story(data_dir, monkeypatch, caplog):
    monkeypatch.setenv("WANDB_MODE", "offline")
    file = save_checkpoint(data_dir)
    uris = ["run://alice.1", f"file://{file}", f"file://{file.parent}", "wandb://run/alice.1"]
    runs = list(map(play, uris))
    assert len({(run.status, run.digest) for run in runs}) == 1 and runs[0].status == "finished"
    assert "the local run alice.1 stands in" in caplog.text
    assert "no local training has that name" in refusal("wandb://run/bob")


def test_a_missing_checkpoint_names_those_that_there_are(data_dir):
    save_checkpoint(data_dir)
    assert "Did you mean alice.1?" in refusal("run://alice.2")
    assert "nowhere cannot be read" in refusal("file://nowhere")
    for uri in ("run://", "file://", "wandb://alice.1", "wandb://run/"):
        assert "Write run://NAME" in refusal(uri)


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: b"",
        lambda data: data[:-100],
        lambda data: data[:-1] + bytes([data[-1] ^ 1]),
        lambda data: data.replace(b'\\"inputs\\":103', b'\\"inputs\\":104'),
        lambda data: safetensors.numpy.save({"weights": np.ones(3)}),
    ],
    ids=["empty", "cut", "one bit", "description", "a stranger's"],
)
def test_a_damaged_checkpoint_is_refused(data_dir, damage):
    file = save_checkpoint(data_dir)
    file.write_bytes(damage(file.read_bytes()))
    assert "is damaged, or is no checkpoint" in refusal("run://alice.1")


def test_a_checkpoint_of_another_world_or_view_is_refused(data_dir):
    save_checkpoint(data_dir)
    assert "for the world Garden, not Arena" in refusal("run://alice.1", ArenaConfig())
    assert "a view of 103 numbers, and this Garden gives 55" in refusal("run://alice.1", EnvConfig(sight=2))


@pytest.mark.parametrize("name", ["../../up", "/", "..", "A" * 200])
def test_a_runs_name_cannot_leave_the_data_directory(data_dir, name):
    assert save_checkpoint(data_dir, name).resolve().parent.parent == data_dir / "training"
    assert file_name(name) != file_name(name.lower() + "/")


def test_a_run_keeps_its_checkpoint_through_later_training_and_needs_no_torch(project):
    """The run waits in a pool with no workers while its checkpoint is replaced."""
    elsewhere = project.root / "elsewhere"
    save_checkpoint(elsewhere)
    project.write("broken/torch.py", "raise SystemExit('torch was imported')")
    project.env["PYTHONPATH"] = f"{project.root / 'broken'}:{project.env.get('PYTHONPATH', '')}"
    line = "play navigation env.num_agents=2 env.max_ticks=4 policy_uri=run://alice.1 run=demo"
    project.run(f"{line} --data-dir elsewhere --pool nobody --detach")
    project.run("pause demo --data-dir elsewhere")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HORTUS_DATA_DIR", str(elsewhere))
        before = play("run://alice.1").digest
        save_checkpoint(elsewhere, seed=1)
        assert play("run://alice.1").digest != before
    assert project.json("resume demo --data-dir elsewhere")["digest"] == before
