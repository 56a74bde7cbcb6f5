"""The command `worker`, which runs a standing worker."""

import os
import signal
from typing import Any

import click

from hortus.cli.options import location_options
from hortus.console.output import say, warn


@click.command()
@click.argument("role", type=click.Choice(["agent", "model", "executor", "registrar"]))
@click.option(
    "--pool", default="default", metavar="NAME", help="Serve the runs handed to this pool [default]."
)
@click.option(
    "--concurrency",
    type=click.IntRange(min=1),
    envvar="HORTUS_WORKER_CONCURRENCY",
    metavar="N",
    help="Hold at most N model or tool calls at once, of all runs.",
)
@click.option("--check", is_flag=True, help="Start nothing: exit 0 if such a worker is alive here, else 1.")
@location_options
def worker(role: str, pool: str, concurrency: int | None, check: bool, **where: Any) -> None:
    """Run one standing worker. On SIGTERM it finishes its calls in flight and exits."""
    if check:
        click.get_current_context().exit(_check(role, pool, **where))
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])  # The worker unblocks it once it can drain.
    from bus.connection.location import Location
    from bus.connection.persistence import risks
    from bus.storage import catalogue
    from workers.supervisor import CAPACITY, worker_command, worker_environment

    catalogue.require_valid_name(pool)
    location = Location(**where)
    store = location.open()
    if location.redis_url:
        warn(*risks(store))
    say(f"The {role} worker {os.getpid()} serves the pool {pool}.", err=True)
    command = worker_command(role, pool)
    environment = worker_environment(location) | {CAPACITY: str(concurrency or "")}
    os.execve(command[0], command, environment)  # Only a new interpreter can take a new hash seed.


def _check(role: str, pool: str, **where: Any) -> int:
    """Returns 0 if the store has such a worker's heartbeat, else 1. Container runtimes know no other codes."""
    from bus.queue import members
    from contracts.errors import HortusError
    from hortus.runs.lookup import existing_server

    here = members.Member.this_process(role, pool)
    try:
        server = existing_server(**where)
        alive = members.alive(server.store) if server else []
    except HortusError as error:
        say(f"Unhealthy: {error}", err=True)
        return 1
    wanted = (role, pool, here.pid_space)
    if pids := [each.pid for each in alive if (each.role, each.pool, each.pid_space) == wanted]:
        say(f"Healthy: {', '.join(map(str, pids))}")
        return 0
    say(f"Unhealthy: no {role} worker of the pool {pool} is alive on this machine.", err=True)
    return 1


COMMANDS = (worker,)
