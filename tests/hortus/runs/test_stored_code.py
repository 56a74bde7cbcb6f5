"""A run keeps its code, whatever becomes of the files."""

import shutil

import pytest

RATES = "def rate(): return 1"
BANK = """
import hortus
import rates

class Paid(hortus.Event): ...

class Bank(hortus.World[int]):
    events = (Paid,)
    def initial(self, context): return 0
    def observe(self, state, actor_id): return state
    def end_tick(self, state, context): return [Paid()] * 1000
    def evolve(self, state, event, actor_id): return state + rates.rate()
    def metrics(self, state): return {"total": state}

def run() -> hortus.RunSpec:
    return hortus.RunSpec(world=Bank(), agents=[hortus.Agent("a")], max_ticks=3)
"""
STATES = "import hortus; print(hortus.open('r').state, hortus.open('r', code='stored').state)"


@pytest.fixture
def bank(project):
    project.write("rates.py", RATES)
    project.write("bank.py", BANK)
    return project


def play_until_held(project, policy):
    """Leaves the run `r` paused after its first tick."""
    policy.hold(from_tick=1)
    limits = "limits.call_timeout_s=0.3", "limits.outage_s=0.1"
    project.run("play bank.py run=r", f"policy_uri={policy.uri}", *limits, code=3)
    policy.release()


def total(project, line):
    return project.json(line)["state"]


def test_after_an_edit_a_reader_gets_one_version_or_the_other_and_is_told(bank):
    bank.run("play bank.py run=r")
    assert bank.python("-c", STATES).stderr == ""
    bank.write("rates.py", RATES.replace("1", "10"))
    read = bank.python("-c", STATES)
    assert read.stdout == "30000 3000\n"
    assert read.stderr.count("not the one that was played, because") == 1 and "rates.py" in read.stderr
    assert bank.run("replay --run r").stderr.startswith("Warning: This state of r is not the one")
    assert total(bank, "replay --run r --stored-code") == 3000
    assert "rates.py has changed" in bank.run("table r metrics").stderr
    assert bank.json("table r metrics --stored-code")[-1]["value"] == 3000


def test_an_edit_that_changes_no_result_gives_no_warning(bank):
    bank.run("play bank.py run=r")
    bank.write("bank.py", f"{BANK}\n# A note.")
    read = bank.python("-c", STATES)
    assert (read.stdout, read.stderr) == ("3000 3000\n", "")


def test_a_fold_that_differs_with_the_same_code_is_reported(bank):
    bank.write("rates.py", "import os\ndef rate(): return int(os.environ.get('RATE', 1))")
    bank.run("play bank.py run=r")
    assert "although its code is the same" in bank.run("replay --run r", env={"RATE": "2"}).stderr


@pytest.mark.parametrize("fate", ["deleted", "moved", "broken"])
def test_a_finished_run_is_read_forked_and_exported_whatever_became_of_its_files(bank, fate):
    bank.run("play bank.py run=r")
    flag, home = "", bank.root
    if fate == "moved":
        bank.kill_everything()
        home = bank.root / "elsewhere"
        home.mkdir()
        for name in (".hortus", "bank.py", "rates.py"):
            (bank.root / name).rename(home / name)
    elif fate == "deleted":
        (home / "bank.py").unlink()
        (home / "rates.py").unlink()
    else:
        bank.write("bank.py", "def (")
        assert "--stored-code" in bank.run("replay --run r", code=2).stderr
        flag = "--stored-code"
    assert bank.json(f"replay --run r {flag}", cwd=home)["state"] == 3000
    bank.run(f"fork r --at-tick 2 --run f max_ticks=4 {flag}", cwd=home)
    assert bank.json(f"replay --run f {flag}", cwd=home)["state"] == 4000
    assert bank.run("export r r.hortus", cwd=home).stderr == ""
    (other := bank.root / "other").mkdir()
    shutil.move(home / "r.hortus", other)
    assert "--accept-code" in bank.run("replay --archive r.hortus", cwd=other, code=2).stderr
    bank.run("import r.hortus", cwd=other)
    assert "--accept-code" in bank.run("replay --run r --stored-code", cwd=other, code=2).stderr
    bank.run("resume r --accept-code", cwd=other)
    assert bank.json("replay --run r", cwd=other)["state"] == 3000


def test_a_changed_helper_holds_nothing_and_the_run_keeps_its_copy(bank, policy):
    play_until_held(bank, policy)
    bank.write("rates.py", RATES.replace("1", "10"))
    assert "rates.py has changed since r began" in bank.run("resume r").stderr
    assert total(bank, "replay --run r --stored-code") == 3000


def test_a_changed_helper_is_taken_when_accepted(bank, policy):
    play_until_held(bank, policy)
    bank.write("rates.py", RATES.replace("1", "10"))
    bank.run("resume r --accept-code")
    assert total(bank, "replay --run r --stored-code") == 30000


def test_a_changed_world_holds_the_run_until_one_version_is_chosen(bank, policy):
    play_until_held(bank, policy)
    bank.write("bank.py", BANK.replace("state + rates", "state - rates"))
    assert "bank.py has changed" in bank.run("resume r", code=3).stderr
    assert "Give one" in bank.run("resume r --stored-code --accept-code", code=2).stderr
    bank.run("resume r --stored-code")
    assert total(bank, "replay --run r --stored-code") == 3000


def test_an_edit_in_mid_run_reaches_no_worker_and_standing_ones_need_no_files(bank, policy, pool):
    policy.hold(from_tick=1)
    bank.run("play bank.py run=r --pool standing --detach", f"policy_uri={policy.uri}")
    for name in ("bank.py", "rates.py"):
        (bank.root / name).unlink()
    pool.start()
    policy.wait_for_calls(1, tick=1)
    bank.write("rates.py", RATES.replace("1", "10"))
    pool.workers["executor"].process.kill()
    pool.workers["executor"].wait()
    pool.replace_the_dead()
    policy.release()
    bank.run("resume r --pool standing")
    read = bank.run("replay --run r --stored-code --json")
    assert (read.json["state"], read.stderr) == (3000, "")


def test_resuming_a_finished_run_warns_that_its_code_has_changed(bank):
    again = "import bank, hortus; print(hortus.run(bank.run(), name='r', if_exists='resume', progress=False).ticks)"
    assert bank.python("-c", again).stderr == bank.python("-c", again).stderr == ""
    bank.write("rates.py", RATES.replace("1", "10"))
    done = bank.python("-c", again)
    assert done.stdout == "3\n"
    assert "was not played again" in done.stderr and "rates.py" in done.stderr


def test_code_lists_compares_and_writes_the_stored_files(bank):
    bank.run("play bank.py run=r")
    bank.run("play navigation run=garden env.max_ticks=1")
    assert bank.run("code r --diff").stdout == "No file has changed.\n"
    bank.write("rates.py", RATES.replace("1", "10"))
    (bank.root / "bank.py").unlink()
    listed = bank.json("code r")["files"]
    assert [(each["module"], each["today"]) for each in listed] == [("bank", "gone"), ("rates", "changed")]
    assert f"-{RATES}\n+{RATES}0\n" in bank.run("code r --diff").stdout
    bank.run("code r --write old")
    assert (bank.root / "old/bank.py").read_text() == BANK.lstrip()
    assert "rates.py exists and differs" in bank.run("code r --write .", code=2).stderr
    assert not (bank.root / "bank.py").exists()
    assert "stored none" in bank.run("code garden").stdout


def test_a_sim_keeps_one_copy_of_its_code_for_all_its_episodes(bank):
    episodes = bank.json("sim bank.py run=s episodes=2")["episodes"]
    (bank.root / "bank.py").unlink()
    (bank.root / "rates.py").unlink()
    assert [each["module"] for each in bank.json("code s")["files"]] == ["bank", "rates"]
    bank.run("fork --at-tick 3 --run f", episodes[0]["run"])
    bank.run("export", episodes[1]["run"], "e.hortus")
    bank.run("rm s")
    assert total(bank, "replay --run f") == total(bank, "replay --archive e.hortus --accept-code") == 3000


def test_a_users_verb_named_code_goes_on_working(project):
    project.write(
        "tools/code.py", 'from hortus.recipes import Tool\nclass Code(Tool):\n    """Code the answers."""'
    )
    assert "Code the answers." in project.run("code --help").stdout
