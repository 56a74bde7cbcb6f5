"""Each pinned exit code is what a real command gives in the situation that its meaning names."""

import signal

import pytest

from tests.release.surface import EXIT_CODES
from tests.support.gardens import PLAY
from tests.support.tallies import write_tally

SLEEPER = """
    import hortus
    from hortus.worlds.garden import Garden

    def sleeper() -> hortus.RunSpec:
        agents = [hortus.Agent("ann", policy="fake://", wake="message")]
        return hortus.RunSpec(world=Garden(), agents=agents, max_ticks=None)
"""
FUNCTIONS = """
    def bowl(x):
        return x[0] ** 2 + 1

    def broken(x):
        return None
"""


def finished(project, use):
    return project.start(PLAY, "--json"), {"status": "finished"}


def detached(project, use):
    pool = use("pool")
    pool.start()
    return project.start(PLAY, pool.OPTION, "--detach"), {}


def asleep(project, use):
    project.write("sleeper.py", SLEEPER)
    return project.start("play sleeper.py --json"), {"asleep": True}


def failed(project, use):
    server = use("server")
    play = use("garden").start_and_hold()
    server.client.delete(*server.client.keys("hortus:{*}:log"))
    use("policy").release()
    return play, {"status": "failed"}


def cancelled(project, use):
    play = use("garden").start_and_hold()
    project.run("cancel demo")
    return play, {"status": "cancelled"}


def evaluation_failed(project, use):
    project.run("register --yes --no-probe", project.write("functions.py", FUNCTIONS))
    return project.start("evaluate broken --x=1 --json"), {}


def infeasible(project, use):
    project.run("register --yes --no-probe", project.write("functions.py", FUNCTIONS))
    line = "solve --objective bowl --bound=-1,1 --constraint bowl<=0 --json"
    return project.start(line), {"feasible": False}


def unhealthy(project, use):
    return project.start("worker agent --check"), {}


def mistaken(project, use):
    return project.start("play nowhere"), {}


def paused(project, use):
    write_tally(project, act="raise RuntimeError")
    return project.start("play tally.py --json"), {"status": "paused"}


def store_full(project, use):
    use("server").client.config_set("maxmemory", 1)
    return project.start(PLAY), {}


def interrupted(project, use):
    play = use("garden").start_and_hold()
    play.signal(signal.SIGINT)
    play.wait_to_say("Waiting for the calls in flight")
    use("policy").release()
    return play, {"status": "interrupted"}


# Each gives a command that it has started, and some of what that command's JSON must say.
SITUATIONS = {
    "the run has finished": finished,
    "the run is detached": detached,
    "the run is asleep": asleep,
    "the run has failed": failed,
    "the run is cancelled": cancelled,
    "an evaluation has failed": evaluation_failed,
    "a solve has no feasible optimum": infeasible,
    "a checked worker is unhealthy": unhealthy,
    "the user has made a mistake": mistaken,
    "the run is paused": paused,
    "the store is full": store_full,
    "the command is interrupted": interrupted,
}


@pytest.mark.parametrize("meaning", EXIT_CODES)
def test_a_command_exits_with_the_pinned_code(project, request, meaning):
    command, expected = SITUATIONS[meaning](project, request.getfixturevalue)
    command.wait(EXIT_CODES[meaning])
    assert {key: command.json[key] for key in expected} == expected
    assert "Traceback" not in command.stderr or meaning == "the run is paused"  # A crash also exits with 1.
