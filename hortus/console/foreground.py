"""Serves a run in the foreground, prints its report, and turns its status into an exit code."""

from collections.abc import Callable
from functools import partial

from msgspec.structs import replace

from bus.connection.location import Location
from bus.storage import catalogue
from contracts.errors import DatabaseError, HortusError
from contracts.spec import Limits
from contracts.stored_spec import StoredSpec
from hortus.console.output import command_line, say
from hortus.console.progress import watching
from hortus.console.report import print_report
from hortus.runs.consent import trusted_driver
from hortus.runs.driver import Report
from hortus.runs.handle import Backend, Handle
from hortus.runs.options import ResumeOptions
from hortus.runs.resume import resume_run
from hortus.runs.server import Server
from hortus.spec.loaders import load_as_played
from workers.usercode import loader

_EXIT_CODES = {"finished": 0, "running": 0, "interrupted": 0, "paused": 3, "failed": 1, "cancelled": 1}


def start(
    name: str,
    spec: StoredSpec,
    limits: Limits,
    location: Location,
    options: ResumeOptions,
    *,
    load: loader.Loader = load_as_played,
    as_json: bool,
    report: Callable[[Handle], Report | None] = lambda run: None,
) -> int:
    """Starts a run of any kind, prints its report, and returns the exit code."""
    catalogue.require_run_name(name)
    server = Server(location)
    action = partial(server.start, name, spec, limits)
    return serve(server, name, options, load, action, as_json=as_json, report=report)


def resume(run: Handle, options: ResumeOptions, *, as_json: bool) -> int:
    """Resumes a run of any kind, prints its report, and returns the exit code."""
    return serve(run.backend, run.name, options, run.load, partial(resume_run, run), as_json=as_json)


def serve(
    backend: Backend,
    name: str,
    options: ResumeOptions,
    load: loader.Loader,
    action: Callable[[ResumeOptions], object],
    *,
    as_json: bool,
    report: Callable[[Handle], Report | None] = lambda run: None,
) -> int:
    """Calls `action`, which serves the run, then reports on the run. `report` is used if it has no driver."""
    stopped: BaseException | None = None
    try:
        with watching(load, shown=True) as watcher:
            action(options.but(watcher=watcher))
    except (KeyboardInterrupt, DatabaseError) as error:
        stopped = error
    if isinstance(stopped, KeyboardInterrupt):
        backend.store.patience_s = 0
    try:
        uid = catalogue.find(backend.store, name)
        if uid is None:
            raise stopped or catalogue.no_such_run(name, catalogue.names(backend.store))
        run = Handle(backend, uid, load)
        summary = run.summary()
    except HortusError:
        if not isinstance(stopped, KeyboardInterrupt):
            raise
        say(f"Interrupted. Go on with: {command_line('resume', name)}", err=True)
        raise stopped from None
    if isinstance(stopped, DatabaseError):  # The store may be unable to record its own failure.
        if stopped.code == "store_full":
            summary = replace(summary, status="paused", pause_reason=stopped.code)
        else:
            summary = replace(summary, status="failed", failure=stopped.message)
    driver = trusted_driver(run)
    own = None if summary.failure else driver.report(run) if driver else report(run)
    print_report(run, summary, own, as_json=as_json)
    if isinstance(stopped, KeyboardInterrupt) and summary.status != "finished":
        say(f"Interrupted, and nothing is lost. Go on with: {command_line('resume', name)}", err=True)
        return 130
    return 1 if own and not own.succeeded and summary.status == "finished" else _EXIT_CODES[summary.status]
