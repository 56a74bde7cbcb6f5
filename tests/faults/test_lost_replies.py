"""The server has done what it was asked, and whoever asked never hears of it."""

from tests.support.gardens import AGENTS, HALFWAY, TICKS
from tests.support.processes import kill
from tests.support.proxies import runs_script
from tests.support.waiting import wait_until


def test_each_commit_loses_its_first_reply_and_has_one_effect(garden, proxy):
    proxy.swallows = lambda request, _: runs_script("commit", request) and request not in proxy.swallowed
    garden.assert_ends_calmly(garden.start())
    assert len(proxy.swallowed) >= 4 * TICKS


def test_a_commit_that_is_met_with_silence_is_sent_again(garden, proxy):
    play = garden.start_and_hold()
    proxy.hangs_up = False
    proxy.swallows = lambda request, _: runs_script("commit", request) and not proxy.swallowed
    garden.assert_ends_calmly(play)
    assert proxy.swallowed


def test_a_commit_that_never_gets_through_ends_in_a_hold_that_says_so(garden, proxy):
    proxy.refuses = lambda request: (
        runs_script("commit", request) and b'"stage":"observed"' in request.lower()
    )
    (hold,) = garden.start().wait(3).json["waiting"]
    assert hold["code"] == "operation_stuck"
    proxy.refuses = lambda request: False
    garden.assert_ends_calmly(garden.resume())


def test_the_server_is_killed_during_a_reclaim(project, garden, policy, proxy, own_redis):
    play = garden.start_and_hold()
    in_flight = policy.calls(tick=HALFWAY)[0].request_id.encode()
    kill_once(own_redis, proxy, lambda request, reply: runs_script("take", request) and in_flight in reply)
    kill(*project.worker_pids("model"))

    wait_until(lambda: proxy.swallowed, "the calls are being reclaimed")
    own_redis.start()
    garden.assert_ends_calmly(play, asked_again=AGENTS)


def test_the_server_is_killed_during_resume(project, garden, proxy, own_redis):
    garden.start_and_hold()
    project.kill_everything()
    kill_once(own_redis, proxy, lambda request, _: runs_script("resume", request))
    resume = garden.resume()

    wait_until(lambda: proxy.swallowed, "the run is being resumed")
    own_redis.start()
    garden.assert_ends_calmly(resume, asked_again=AGENTS)


def kill_once(server, proxy, is_the_moment):
    def swallows(request, reply):
        if proxy.swallowed or not is_the_moment(request, reply):
            return False
        server.kill()
        return True

    proxy.swallows = swallows
