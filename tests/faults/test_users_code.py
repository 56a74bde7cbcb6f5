"""Code that raises, hangs or kills its process holds its own run, and no other."""

import pytest

from tests.support.tallies import TOTAL, write_tally
from tests.support.waiting import wait_until

RAISES = 'raise ValueError("boom")'
IMPATIENT = "limits.call_timeout_s=2 limits.outage_s=0.1 limits.world_timeout_s=2"
PATIENT = "limits.call_timeout_s=60 limits.world_timeout_s=60"


def play_broken(project, method, line, *words):
    """The run and its file are named for the method that is broken."""
    write_tally(project, method, **{method: line})
    return project.start(f"play {method}.py run={method} --json", *words)


def assert_held_in(method, play, kind="dead_letter"):
    summary = play.wait(3).json
    (hold,) = summary["waiting"]
    assert (summary["status"], summary["ticks"], hold["kind"]) == ("paused", 2, kind)
    assert f"{method}.py" in hold["traceback"]
    assert f"in {method}" in hold["traceback"]
    assert f"in {method}" in play.stderr


def assert_goes_on_once_mended(project, method, *words):
    write_tally(project, method)
    assert project.json(f"resume {method} --accept-code {PATIENT}", *words)["status"] == "finished"
    assert project.json("replay --run", method)["state"] == {"total": TOTAL}


@pytest.mark.parametrize(
    ("line", "limits"),
    [(RAISES, PATIENT), ("time.sleep(3600)", IMPATIENT), ("os._exit(1)", PATIENT)],
    ids=["raise", "hang", "kill their process"],
)
def test_a_policy_and_a_world_hold_only_their_own_runs_of_a_pool(project, garden, policy, pool, line, limits):
    pool.start()
    neighbour = garden.start_and_hold(pool.OPTION)
    broken = {
        method: play_broken(project, method, line, pool.OPTION, *limits.split())
        for method in ("decide", "act")
    }

    def have_all_stopped():
        pool.replace_the_dead()
        if (project.root / "decide.reached").exists():  # The policy breaks beside the neighbour's calls.
            policy.release()
        return all(play.code is not None for play in (neighbour, *broken.values()))

    wait_until(have_all_stopped, "all three runs have stopped", deadline_s=150)

    assert neighbour.wait(0).json["digest"] == garden.calm_digest
    for method, play in broken.items():
        assert_held_in(method, play)
        assert_goes_on_once_mended(project, method, pool.OPTION)


@pytest.mark.parametrize(
    ("method", "line", "limits", "kind"),
    [
        pytest.param("decide", "ctypes.string_at(0)", PATIENT, "dead_letter", id="a policy crashes"),
        pytest.param("decide", "raise SystemExit", PATIENT, "dead_letter", id="a policy exits"),
        pytest.param("decide", "await asyncio.sleep(3600)", IMPATIENT, "model", id="a policy never answers"),
        pytest.param("observe", "while True: pass", IMPATIENT, "dead_letter", id="a world spins"),
    ],
)
def test_broken_code_holds_its_run_under_a_local_command(project, method, line, limits, kind):
    assert_held_in(method, play_broken(project, method, line, *limits.split()), kind)
    assert_goes_on_once_mended(project, method)


def test_changed_code_runs_only_once_it_is_accepted(project):
    assert "--accept-code" in play_broken(project, "act", RAISES).wait(3).stderr
    assert project.json("resume act", code=3)["pause_reason"] == "dead_letter"

    write_tally(project, "act")
    refused = project.run("resume act --json", code=3)
    assert refused.json["pause_reason"] == "code_changed"
    assert "act.py" in refused.stderr
    assert_goes_on_once_mended(project, "act")
