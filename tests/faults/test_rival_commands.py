"""Several commands at once, in one directory."""

from tests.support.gardens import AGENTS, HALFWAY, PLAY
from tests.support.processes import kill
from tests.support.waiting import wait_until


def test_two_resumes_at_once_serve_the_run_once(project, garden, policy):
    garden.start_and_hold()
    project.kill_everything()
    resumes = [garden.resume(), garden.resume()]
    policy.wait_for_calls(2 * AGENTS, tick=HALFWAY)
    wait_until(lambda: any("Other workers" in each.stderr for each in resumes), "one only follows")

    for resume in resumes:
        garden.assert_ends_calmly(resume, asked_again=AGENTS)


def test_a_second_resume_only_follows_until_the_first_command_dies(project, garden):
    play = garden.start_and_hold()
    workers = project.worker_pids()
    resume = garden.resume()
    resume.wait_to_say("Other workers are serving demo")
    assert project.worker_pids() == workers

    kill(play.pid, *workers)
    garden.assert_ends_calmly(resume, asked_again=AGENTS)


def test_ten_commands_that_start_at_once_share_one_server(project, calm_digest):
    plays = [project.start(PLAY, f"run=r{number}", "--json") for number in range(10)]
    assert {play.wait(0).json["digest"] for play in plays} == {calm_digest}
    assert sorted(each["run"] for each in project.json("runs")) == [f"r{number}" for number in range(10)]
    assert len(project.server_pids()) <= 1


def test_of_commands_that_race_for_one_name_one_gets_it(project):
    plays = [project.start(PLAY, "run=demo") for _ in range(3)]
    assert sorted(play.wait().code for play in plays) == [0, 2, 2]
    assert len(project.json("runs")) == 1
