"""Playing a run from the command line, and saying how it went."""

from collections.abc import Callable
from itertools import islice

import click
from msgspec.structs import asdict, replace

from bus import runs
from bus.location import Location
from contracts.errors import DatabaseError, HortusError
from contracts.ids import RESERVED_ACTORS
from contracts.pinned import PinnedSpec
from contracts.spec import Limits, RunSpec
from hortus import pinning
from hortus.checking import checked_limits
from hortus.cli.output import command_line, print_json, say, to_json
from hortus.driving import Report
from hortus.handle import Handle, made_up_name
from hortus.progress import spending, watching
from hortus.remedies import remedy
from hortus.reports import Summary, Waiting
from hortus.sites import Server, Site
from hortus.text import counted
from hortus.watching import Serving
from workers import code

_ARGUMENTS = {"code": ["--accept-code"], "limits": ["limits.KEY=VALUE"], "max_evals": ["max_evals=N"]}
_RESOLUTIONS = ("--done", "--failed", "--retry")
_EXIT_CODES = {"finished": 0, "running": 0, "interrupted": 0, "paused": 3, "failed": 1, "cancelled": 1}


def play(
    spec: RunSpec,
    *,
    name: str | None,
    label: str,
    limits: Limits,
    data_dir: str | None,
    redis_url: str | None,
    as_json: bool,
    pool: str | None,
    detach: bool,
    workers: int,
) -> int:
    limits = checked_limits(limits)
    location, serving = Location(data_dir, redis_url), Serving(workers, pool, detach)
    pinned = pinning.pin(spec, limits, data_dir=location.data_dir)
    name = made_up_name(label) if name is None else name
    return start(name, pinned.spec, limits, location, serving, load=pinned.load, as_json=as_json)


def start(
    name: str,
    spec: PinnedSpec,
    limits: Limits,
    location: Location,
    serving: Serving,
    *,
    load: code.Loader = code.load,
    as_json: bool,
) -> int:
    """Start a run of any kind, report how it went and give the exit code."""
    runs.require_run_name(name)
    server = Server(location)
    return serve(
        server, name, serving, load, lambda it: server.start(name, spec, limits, it), as_json=as_json
    )


def serve(
    server: Site,
    name: str,
    serving: Serving,
    load: code.Loader,
    go: Callable[[Serving], object],
    *,
    as_json: bool,
    account: Callable[[Handle], Report | None] = lambda run: None,
) -> int:
    """Let `go` serve the run, and report however that ends. `account` speaks for a run with no driver."""
    stopped: BaseException | None = None
    try:
        with watching(load, shown=True) as watcher:
            go(Serving(serving.workers, serving.pool, serving.detach, watcher))
    except (KeyboardInterrupt, DatabaseError) as error:
        stopped = error
    if isinstance(stopped, KeyboardInterrupt):
        server.store.patience_s = 0
    try:
        uid = runs.find(server.store, name)
        if uid is None:
            raise stopped or runs.no_such_run(name, runs.names(server.store))
        run = Handle(server, uid, load)
        summary = run.summary()
    except HortusError:
        if not isinstance(stopped, KeyboardInterrupt):
            raise
        say(f"Interrupted. Go on with: {command_line('resume', name)}", err=True)
        raise stopped from None
    if isinstance(stopped, DatabaseError):  # The store may be in no state to note it.
        full = stopped.code == "store_full"
        summary = (
            replace(summary, status="paused", pause_reason=stopped.code)
            if full
            else replace(summary, status="failed", failure=stopped.message)
        )
    driver = run.driver()
    own = None if summary.failure else driver.report(run) if driver else account(run)
    report(run, summary, own, as_json=as_json)
    interrupted = isinstance(stopped, KeyboardInterrupt) and summary.status != "finished"
    if interrupted:
        say(f"Interrupted, and nothing is lost. Go on with: {command_line('resume', name)}", err=True)
        return 130
    return 1 if own and not own.succeeded and summary.status == "finished" else _EXIT_CODES[summary.status]


def report(run: Handle, summary: Summary, own: Report | None, *, as_json: bool) -> None:
    """`own` is a driver's account, which takes the place of the count of ticks."""
    if as_json:
        print_json(asdict(summary) | (own.fields if own else {}))
    elif own:
        say(own.text)
    else:
        state = "is asleep until a message comes" if summary.asleep else f"is {summary.status}"
        counts = f"{counted(summary.ticks, 'tick')}, {counted(summary.decisions, 'decision')}, {summary.seconds:.2f} s"
        counts += spending(summary.tokens, summary.cost_usd)
        say(f"{summary.run} {state}: {counts}\ndigest {summary.digest}")
    for hold in summary.waiting:
        say(f"\n{described(hold)}", err=True)
    if summary.failure:
        say(f"Error: {summary.failure}", err=True)
    if summary.status == "paused":
        advice = remedy(
            summary.pause_reason, lambda change: command_line("resume", run.name, *_ARGUMENTS.get(change, ()))
        )
        say(f"\n{advice}", err=True)
    elif not (as_json or own) and (steps := _next_steps(run, summary)):
        click.echo("\nTry next:")
        for words, purpose in steps:
            say(f"  {command_line(*words)}  # {purpose}")


def standing(summary: Summary) -> str:
    """Only a run of agents has ticks."""
    return f"{summary.status} at tick {summary.ticks:,}" if summary.kind == "play" else summary.status


def described(hold: Waiting) -> str:
    lines = [f"Hold {hold.id} ({hold.kind}, {hold.code}): {hold.message}", hold.traceback.rstrip()]
    if hold.tool:
        answers = (
            [["approve"], ["deny"]] if hold.kind == "approval" else [["resolve", how] for how in _RESOLUTIONS]
        )
        lines.append(f"  {hold.tool} {to_json(hold.arguments)}")
        lines += (f"    {command_line(verb, hold.id, *flags)}" for verb, *flags in answers)
    return "\n".join(filter(None, lines))


def _next_steps(run: Handle, summary: Summary) -> list[tuple[tuple[str, ...], str]]:
    name = summary.run
    if summary.asleep:
        return [(("send", name, "AGENT", "TEXT"), "wake an agent"), (("resume", name), "let it answer")]
    if summary.status == "running":
        return [(("events", name, "--follow"), "watch it"), (("resume", name), "wait for its end")]
    if summary.status == "interrupted":
        return [
            (("status",), "see which workers there are"),
            (("resume", name), "play it on workers of its own"),
        ]
    if summary.status != "finished":
        return []
    turns = (event for event in islice(run.events(), 1_000) if event.actor_id not in RESERVED_ACTORS)
    return [
        *(
            (("trace", event.request_id), "one decision, from observation to event")
            for event in islice(turns, 1)
        ),
        (("events", name), "the log"),
        (("replay", "--run", name), "fold it again, with no workers"),
    ]
