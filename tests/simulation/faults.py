"""What can go wrong. A fault takes the simulation and a victim, and says whether it found a way to strike.

The victim is either between steps, or just before or just after one of its operations on the store.
"""

from bus import keys, runs
from bus.queue import members
from tests.simulation.process import Crash, LostReply


def crash(simulation, victim):
    """Its successor starts at once. Half the time a supervisor ends its leases, and otherwise they lapse."""
    simulation.history.oust(victim.name, is_dead=True)
    simulation.processes.remove(victim)
    simulation.post.disconnect(victim)
    simulation.spawn(victim.role)
    members.leave(simulation.store, victim.member)
    if simulation.rng.random() < 0.5:
        victim.side_line.release(simulation.uid)
    if victim.is_busy:
        raise Crash
    return True


def lost_reply(simulation, victim):
    if victim.is_busy:
        raise LostReply
    return False


def stall(simulation, victim):
    """The others go on in the middle of the victim's step."""
    return victim.is_busy and simulation.let_others_run()


def expired_lease(simulation, victim):
    """The victim is stopped past its lease, and then goes on as if nothing had happened."""
    client, leases = simulation.store.client, keys.of(simulation.uid).leases
    if not (client.hexists(leases, victim.name) and (victim.is_busy or victim.has_calls())):
        return False
    simulation.history.oust(victim.name)
    client.hset(leases, victim.name, 0)
    for process in simulation.processes:
        if process.role == victim.role:
            process.notify(None)
    was_busy, victim.is_busy = victim.is_busy, True
    simulation.let_others_run()
    victim.is_busy = was_busy
    return True


def repeat(simulation, victim):
    """An entry that was once on a queue, however long ago, is delivered again."""
    if not simulation.entries_seen:
        return False
    queue, fields = simulation.rng.choice(simulation.entries_seen[-simulation.rng.choice([2, 50]) :])
    simulation.store.client.xadd(simulation.stream(queue), fields)
    simulation.hint(queue)
    return True


def reordering(simulation, victim):
    """The first entry that nobody has read goes to the back of its queue."""
    client = simulation.store.client
    for queue in simulation.rng.sample(simulation.queues, len(simulation.queues)):
        stream = simulation.stream(queue)
        if client.xlen(stream) < 2:
            continue
        read = sum(group["pending"] for group in client.xinfo_groups(stream))
        if len(unread := client.xrange(stream)[read:]) > 1:
            client.xdel(stream, unread[0][0])
            client.xadd(stream, unread[0][1])
            return True
    return False


def lost_hints(simulation, victim):
    return bool(simulation.post.collect())


def late_hints(simulation, victim):
    """Those that were held back come now, and those on their way are held back."""
    simulation.post.release_late()
    simulation.post.late = simulation.post.collect()
    return bool(simulation.post.late)


def deleted_queue(simulation, victim):
    streams = [*map(simulation.stream, simulation.queues), keys.of(simulation.uid).gathered]
    doomed = simulation.rng.sample(streams, simulation.rng.choice([1, len(streams)]))
    return bool(simulation.store.client.delete(*doomed))


def deleted_snapshot(simulation, victim):
    return bool(simulation.store.client.delete(keys.of(simulation.uid).snapshot))


def pause(simulation, victim):
    """Resumed at once, with calls still in flight, or else when all has come to rest."""
    if simulation.header().status != "running":
        return False
    runs.stop(simulation.person.store, simulation.uid, "paused", "requested")
    if simulation.rng.random() < 0.5:
        simulation.let_others_run()
        simulation.person.resume()
    return True


def needless_resume(simulation, victim):
    return simulation.person.resume()


def rollback(simulation, victim):
    """A replica that lags takes over: every key is as it was a while ago, and no worker is told."""
    history, client = simulation.history, simulation.store.client
    if simulation.replica is None:
        return False
    copy, mark, entry_count = simulation.replica
    for process in simulation.processes:
        history.oust(process.name)
    client.flushall()
    for key, value in copy.items():
        client.restore(key, 0, value)
    for process in simulation.processes:  # Their leases are as old as the copy.
        history.oust(process.name)
    history.rewind(mark)
    del simulation.entries_seen[entry_count:]
    return True


def flaky_policy(simulation, victim):
    simulation.weather.failing_calls = simulation.rng.randint(1, 2)
    return False  # It has struck only once a call fails.


FAULTS = (
    crash,
    lost_reply,
    stall,
    expired_lease,
    repeat,
    reordering,
    lost_hints,
    late_hints,
    deleted_queue,
    deleted_snapshot,
    pause,
    needless_resume,
    rollback,
    flaky_policy,
)
