"""A world that its deadline cannot interrupt is held all the same, and its worker's other runs go on."""

import pytest

from tests.faults.test_users_code import assert_goes_on_once_mended, assert_held_in, play_broken
from tests.support.waiting import wait_until

IMPATIENT = "limits.world_timeout_s=1"
# The second lock waits for ever, and no signal ends that. PyDLL also keeps every other thread from running.
DEADLOCK = (
    "mutex = ctypes.create_string_buffer(64); [ctypes.{}(None).pthread_mutex_lock(mutex) for _ in 'ab']"
)
RETRIES = "exec('while True:\\n try: time.sleep(60)\\n except: pass')"
NESTED_RETRIES = (
    "exec('while 1:\\n try:\\n  while 1:\\n   try: time.sleep(60)\\n   except: pass\\n except: pass')"
)


def test_a_bare_except_costs_no_worker(project, garden, policy, pool):
    workers = pool.start()
    neighbour = garden.start_and_hold(pool.OPTION)
    broken = play_broken(project, "act", RETRIES, pool.OPTION, IMPATIENT)
    wait_until((project.root / "act.reached").exists, "the world hangs")

    garden.assert_ends_calmly(neighbour)
    assert_held_in("act", broken)
    assert all(worker.code is None for worker in workers.values())


def test_retry_loops_that_are_nested_in_one_function_are_held_too(project):
    assert_held_in("act", play_broken(project, "act", NESTED_RETRIES, IMPATIENT))


@pytest.mark.parametrize(("method", "library"), [("act", "CDLL"), ("observe", "PyDLL")])
def test_a_hang_in_c_holds_its_run_under_a_local_command(project, method, library):
    play = play_broken(project, method, DEADLOCK.format(library), IMPATIENT)
    assert_held_in(method, play)
    assert play.json["waiting"][0]["code"] == "call_blocked"
    assert_goes_on_once_mended(project, method)


def test_a_hang_in_c_that_outlasts_a_lease_costs_one_executor_of_a_pool(project, garden, pool):
    executors = [pool.start()["executor"], pool.start(["executor"])["executor"]]
    neighbour = garden.start_and_hold(pool.OPTION)
    broken = play_broken(project, "act", DEADLOCK.format("PyDLL"), pool.OPTION, "limits.world_timeout_s=6")

    assert_held_in("act", broken)
    wait_until(lambda: any(executor.code for executor in executors), "the executor that hangs is gone")
    garden.assert_ends_calmly(neighbour)
    (dead,) = [executor for executor in executors if executor.code]
    assert "the run act" in dead.stderr
