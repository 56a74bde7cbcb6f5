"""`pause`, `cancel` and `resolve`, from another terminal."""

from tests.support.gardens import AGENTS, HALFWAY
from tests.support.tallies import write_tally
from tests.support.waiting import wait_until


def test_pause_waits_for_the_calls_in_flight_and_leaves_no_mark(project, garden, policy):
    play = garden.start_and_hold()
    pause = project.start("pause demo --json")
    wait_until(lambda: project.summary("demo")["status"] == "paused", "the run is paused")
    assert pause.code is None
    policy.release()

    assert pause.wait(0).json["status"] == "paused"
    assert play.wait(3).json["pause_reason"] == "requested"
    assert "hortus resume demo" in play.stderr
    assert policy.calls(tick=HALFWAY + 1) == []
    garden.assert_ends_calmly(garden.resume())


def test_a_run_is_paused_and_resumed_on_standing_workers(project, garden, policy, pool):
    pool.start()
    play = garden.start_and_hold(pool.OPTION)
    pause = project.start("pause demo")
    play.wait(3)
    policy.release()
    pause.wait(0)
    garden.assert_ends_calmly(garden.resume(pool.OPTION))


def test_cancel_ends_a_run_for_good_without_waiting_and_keeps_its_log(project, garden, policy):
    play = garden.start_and_hold()
    assert project.json("cancel demo")["status"] == "cancelled"
    cancelled = play.wait(1).json

    assert (cancelled["status"], cancelled["ticks"]) == ("cancelled", HALFWAY)
    assert garden.resume().wait(1).json["status"] == "cancelled"
    assert project.json("replay --run demo")["digest"] == cancelled["digest"]
    assert len(policy.calls()) == AGENTS * (HALFWAY + 1)


def test_removing_a_run_that_is_being_played_ends_its_command(project, garden):
    play = garden.start_and_hold()
    project.run("rm demo")
    assert play.wait().code in (1, 2)  # It finds the run cancelled, or already gone.
    assert "Traceback" not in play.stderr
    assert project.json("runs") == []


def test_a_hold_that_is_resolved_as_retry_lets_resume_go_on(project):
    write_tally(project, decide='assert Path("mended").exists()')
    project.run("play tally.py run=t", code=3)
    (hold,) = project.json("status")["waiting"]
    assert (hold["run"], hold["kind"]) == ("t", "dead_letter")

    assert "Mend its cause" in project.run("resolve", hold["id"], "--done", code=2).stderr
    project.write("mended", "")
    project.run("resolve", hold["id"], "--retry")
    assert project.json("status")["waiting"] == []
    assert project.json("resume t")["status"] == "finished"
