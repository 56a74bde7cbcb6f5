"""Three primaries with replicas, and `kill -9` of a primary."""

import hortus
from bus import keys
from contracts import ids
from contracts.routes import WORLD_ROLES
from hortus.worlds.garden import Garden
from tests.support.gardens import AGENTS, HALFWAY, TICKS
from tests.support.processes import kill
from tests.support.waiting import wait_until
from tests.workers.executor.desks import Desk


def garden_spec(policy):
    agents = [hortus.Agent(f"a{seat}", policy=policy) for seat in range(AGENTS)]
    return hortus.RunSpec(world=Garden(), agents=agents, seed=7, max_ticks=TICKS)


def test_runs_spread_over_the_nodes_and_finish_through_a_failover_that_loses_writes(
    project, cluster, policy, pool
):
    spec, homes = garden_spec(f"python://{policy.file}:Policy"), {}
    while set(homes.values()) != set(cluster.shards):  # A run's node follows from its uid, which is drawn.
        run = hortus.run(spec, pool="standing", detach=True, redis_url=cluster.url, data_dir=project.root)
        homes[run] = cluster.shard_of_run(run.name)
    policy.hold(from_tick=1)
    pool.start()
    policy.wait_for_calls(AGENTS * len(homes), tick=1)
    cluster.wait_for_replicas()

    shard = cluster.shards[0]  # The first in the URL, so later commands must find the cluster by another.
    shard.replica.freeze()
    shard.primary.client.client_kill_filter(_type="slave")
    policy.hold(from_tick=HALFWAY)
    policy.wait_for_calls(AGENTS * len(homes), tick=HALFWAY)
    shard.fail_over()
    policy.release()

    wait_until(lambda: all(run.status == "finished" for run in homes), "all have finished")
    cluster.wait_until_whole()
    calm = hortus.testing.run(garden_spec("fake://"), check=False)
    assert [run["digest"] for run in project.json("runs")] == [calm.digest] * len(homes)
    rolled_back = {ids.uid_of(call.request_id) for call in policy.repeats() if call.tick < HALFWAY}
    assert rolled_back == {run.uid for run, home in homes.items() if home is shard}


def test_idle_workers_listen_again_when_the_node_of_their_hints_fails(cluster, pool):
    """Nothing else that they do meets that node, and without hints each step would wait for a sweep."""
    pool.start()
    channels = [keys.notifications("standing", role) for role in WORLD_ROLES]
    in_use = {cluster.shard_of(key) for key in (keys.MEMBERS, keys.pool_runs("standing"))}

    def listeners(shards):
        return sum(n for shard in shards for _, n in shard.primary.client.pubsub_numsub(*channels))

    for shard in cluster.shards:  # Or the refusals of the other nodes would tell of the failover.
        for node in (shard.primary, shard.replica):
            node.client.config_set("cluster-require-full-coverage", "no")
    wait_until(lambda: listeners(cluster.shards) == len(WORLD_ROLES), "the workers listen")
    next(shard for shard in cluster.shards if shard not in in_use and listeners([shard])).fail_over()
    wait_until(lambda: listeners(cluster.shards) == len(WORLD_ROLES), "the workers listen again")


def test_a_once_tool_waits_for_the_replica_and_so_is_not_run_again_after_a_failover(project, cluster, pool):
    desk = Desk(project, "timeout=150")
    desk.file.with_suffix(".gate").touch()
    shard = start_with_a_frozen_replica(desk, cluster, pool)
    assert desk.calls() == []

    shard.replica.thaw()
    desk.wait_for_calls(1)
    kill(pool.workers["executor"].pid)
    shard.fail_over()
    desk.release()
    cluster.wait_until_whole()
    pool.replace_the_dead()
    (hold,) = wait_until(lambda: project.json("status")["waiting"], "the call is held")
    assert (hold["kind"], len(desk.calls())) == ("in_doubt", 1)


def test_a_once_tool_runs_once_if_the_primary_dies_while_its_intent_waits(project, cluster, pool):
    desk = Desk(project)
    start_with_a_frozen_replica(desk, cluster, pool).fail_over()
    cluster.wait_until_whole()
    wait_until(lambda: project.summary("desk")["status"] == "finished", "the run has finished")
    assert (desk.results()["a0"]["status"], len(desk.calls())) == ("ok", 1)


def start_with_a_frozen_replica(desk, cluster, pool):
    """Gives the run's shard, once the executor has waited for its replica in vain and has asked again."""
    desk.start(pool.OPTION, "--detach").wait(0)
    pool.start(["model", "executor"])
    shard = cluster.shard_of_run("desk")
    cluster.wait_for_replicas()
    shard.replica.freeze()
    pool.start(["agent"])

    def waits():
        return shard.primary.client.info("commandstats").get("cmdstat_wait", {}).get("calls", 0)

    wait_until(lambda: waits() > 1 or desk.calls(), "the executor waits for the replica")
    return shard
