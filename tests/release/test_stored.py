"""What users stored with any release opens, whole, in this one. The files in `stored/` are never changed."""

import json
import shutil
import tarfile
import zipfile
from pathlib import Path

import pytest

import hortus
from tests.hortus.train.kit import needs
from tests.support.waiting import wait_until

HERE = Path(__file__).parent
since_0_2 = pytest.mark.parametrize(
    "release",
    [each for each in sorted((HERE / "stored").iterdir()) if each.name != "0.1.0"],
    ids=lambda it: it.name,
)


@pytest.fixture(params=sorted((HERE / "stored").iterdir()), ids=lambda folder: folder.name)
def release(request):
    return request.param


@pytest.fixture
def expected(release):
    return json.loads((release / "runs.json").read_text())


@pytest.fixture
def kept(project, release):
    """A project with the release's data directory."""
    with tarfile.open(release / "data-dir.tar.gz") as packed:
        packed.extractall(project.root, filter="data")
    return project


@pytest.mark.smoke
def test_its_runs_are_listed_replayed_and_traced(kept, expected):
    listed = {run["run"]: {key: run[key] for key in expected[run["run"]]} for run in kept.json("runs")}
    assert listed == expected

    for name in ("branch", "arena", "spoken"):
        assert kept.json("replay --run", name)["digest"] == expected[name]["digest"]
    first = kept.json("events garden")[0]
    trace = kept.json("trace", first["request_id"])
    assert trace["events"][0] == first
    assert trace["tool_call"]["action"] == trace["decision"]["action"]
    assert trace["observation"]["tools"]
    assert kept.json("fork garden --at-tick 2")["digest"] == expected["garden"]["digest"]


def test_its_data_directory_is_sealed_by_itself_and_reads_as_before(kept, expected):
    kept.run("runs")
    ended = [name for name, run in expected.items() if run["status"] == "finished"]
    wait_until(lambda: len(list(kept.root.glob(".hortus/server/segments/*/*"))) >= len(ended))
    wait_until(lambda: not kept.processes(), "the sealer and the server have stopped")
    for name in ("branch", "arena", "spoken"):
        assert kept.json("replay --run", name)["digest"] == expected[name]["digest"]


def test_a_language_models_words_and_repairs_are_traced(kept):
    trace = kept.run("trace", kept.json("events spoken")[0]["request_id"], "--json").stdout
    assert all(words in trace for words in ("This is tick 0", "No JSON here", "It is time"))


def test_its_paused_set_goes_on_and_keeps_the_episodes_that_it_had(kept, expected):
    episodes = kept.json("resume duel")["episodes"]
    assert [each["status"] for each in episodes] == ["finished"] * 4
    assert episodes[0]["digest"] == expected[episodes[0]["run"]]["digest"]


def test_its_paused_run_goes_on(kept):
    shutil.copy(HERE / "sources/desk.py", kept.root)
    (hold,) = [each for each in kept.json("status")["waiting"] if each["run"] == "desk"]
    assert (hold["tool"], hold["arguments"]) == ("refund", {"amount": 30})

    kept.run("export desk moved.hortus")  # That finds the pinned file where it is now.
    kept.run("import moved.hortus --run moved --accept-code")
    (moved,) = [each for each in kept.json("status")["waiting"] if each["run"] == "moved"]
    kept.run("approve", moved["id"])
    assert kept.json("resume moved")["status"] == "finished"


@pytest.mark.parametrize("release", [HERE / "stored/0.1.0"], ids=["0.1.0"])
def test_a_run_of_format_1_stays_in_it_and_so_do_its_forks(kept):
    """Workers of that release may still be serving them."""
    kept.run("fork garden --at-tick 2 --run twig policy_uri=random://")
    kept.run("export twig twig.hortus")
    with zipfile.ZipFile(kept.root / "twig.hortus") as archive:
        assert json.loads(archive.read("manifest.json"))["hortus_archive"] == 1
        assert not any(b'"schema_version":2' in archive.read(name) for name in archive.namelist())
    assert kept.json("code desk", code=2)["error"]["code"] == "no_stored_code"


def test_its_foundry_evaluates_and_its_solve_goes_on(kept):
    stored = json.loads((kept.root / ".paola_data/foundry/evaluators.json").read_text())
    assert [each["evaluator_id"] for each in kept.json("evaluators")] == [
        stored["evaluators"][0]["evaluator_id"]
    ]
    assert kept.json("evaluate bowl --x=0,0")["value"] == 5

    assert kept.json("resume solve max_evals=200")["x"] == pytest.approx([1, -2], abs=1e-4)


def test_its_archives_are_replayed_and_imported(project, release, expected):
    assert (
        project.json("replay --archive", str(release / "garden.hortus"))["digest"]
        == expected["garden"]["digest"]
    )

    project.run("import --accept-code", str(release / "desk.hortus"))
    (hold,) = project.json("status")["waiting"]
    project.run("approve", hold["id"])
    assert project.json("resume desk")["status"] == "finished"
    payloads = [event["payload"] for event in project.json("events desk")]
    assert "Refunded 30" in [payload.get("value") for payload in payloads]
    assert {"to": "clerk", "text": "Hurry"} in payloads


@needs("stable_baselines3", "train")
def test_its_training_goes_on_from_its_checkpoint(kept, release):
    kept.run("rm learner")  # It names its folder where that was. An import names the one here.
    kept.run("import --accept-code", str(release / "learner.hortus"))
    resumed = kept.run("resume learner total_timesteps=4096 --json")
    assert (resumed.json["status"], resumed.json["timesteps"]) == ("finished", 4096)
    assert "goes on from its checkpoint of 2,048 steps" in resumed.stderr


def test_its_checkpoint_plays(kept):
    played = kept.json("play navigation env.max_ticks=5 policy_uri=run://learner")
    assert (played["status"], played["decisions"]) == ("finished", 20)


@since_0_2
def test_its_study_is_read_and_is_played_again_from_its_replies(kept, release):
    loaded = hortus.load(release / "talks.hortus")
    episodes, answers = list(loaded.table("episodes")), [row["answer"] for row in loaded.ask("How was it?")]
    assert (len(episodes), answers) == (2, ["Hello again."] * 3)
    shutil.copy(HERE / "sources/talks.py", kept.root)
    again = kept.python("talks.py", episodes[0]["model"], '{"replay": "all", "cache": "only"}')
    assert json.loads(again.stdout) == answers
    replayed = kept.json("table talks episodes")
    assert [row["digest"] for row in replayed] == [row["digest"] for row in episodes]
    assert replayed[0]["run"] != episodes[0]["run"]


@since_0_2
def test_its_run_with_a_person_goes_on_with_its_stored_code_and_its_agents_state(kept):
    for code in (3, 0):
        (hold,) = [each for each in kept.json("status")["waiting"] if each["run"] == "quiz"]
        kept.run("answer", hold["id"], "wait")
        kept.run("resume quiz", code=code)
    said = [
        event["payload"].get("text") for event in kept.json("events quiz") if event["actor_id"] == "counter"
    ]
    assert list(filter(None, said)) == ["1", "2"]


@since_0_2
def test_its_solve_on_a_budget_goes_on(kept):
    assert kept.json("resume budgeted budget=30")["x"] == pytest.approx([1, -2], abs=1e-2)
