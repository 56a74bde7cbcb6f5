"""Starting and opening runs."""

import os
import threading
from shlex import quote
from typing import Literal, TypedDict, Unpack

from bus.connection.location import Location
from bus.storage import catalogue
from contracts.errors import InvalidInput
from contracts.spec import Limits, RunSpec
from hortus.api.run import Run
from hortus.console.progress import watching
from hortus.console.remedies import remedy
from hortus.runs import lookup
from hortus.runs.handle import Handle, made_up_name
from hortus.runs.options import ResumeOptions
from hortus.runs.resume import resume_run
from hortus.runs.server import Server
from hortus.spec.compare import spec_differences
from hortus.spec.pin import Pinned, pin
from hortus.spec.validate import check_location, checked_limits, require_type
from workers.usercode import loader

_ARGUMENTS = {"code": "accept_code=True", "limits": "limits=hortus.Limits(...)"}


class RunOptions(TypedDict, total=False):
    name: str | None
    if_exists: Literal["error", "resume"]
    accept_code: bool
    limits: Limits | None
    workers: int
    pool: str | None
    detach: bool
    progress: bool
    data_dir: str | os.PathLike[str] | None
    redis_url: str | None


def run(spec: RunSpec, **options: Unpack[RunOptions]) -> Run:
    """Play a run on worker processes, until it ends, pauses or has only sleeping agents.

    name: a label; one is made up if none is given.
    if_exists: "resume" continues the run of that name if its spec is equal, or returns it if it has ended.
    accept_code: with "resume", go on although the files of the world or the policies have changed.
    limits: bounds on spending, rate and time.
    workers: how many processes of each role to start.
    pool: hand the run to these standing workers instead; `detach` then returns at once.
    progress: show it on standard error.
    data_dir, redis_url: where state lives; by default HORTUS_DATA_DIR, HORTUS_REDIS_URL or ./.hortus.
    """
    return _run(spec, threading.Event(), **options)


async def arun(spec: RunSpec, **options: Unpack[RunOptions]) -> Run:
    """`run`, without blocking the event loop. Cancelling it acts like Ctrl-C."""
    import asyncio

    loader.stop_if_importing()
    stop = threading.Event()

    def run_or_stop() -> Run | None:
        try:
            return _run(spec, stop, **options)
        except KeyboardInterrupt:  # asyncio would take it for the user's, and end the whole event loop.
            return None

    playing = asyncio.ensure_future(asyncio.to_thread(run_or_stop))
    try:
        finished = await asyncio.shield(playing)
    except asyncio.CancelledError:
        stop.set()
        await playing
        raise
    assert finished is not None
    return finished


def open(name: str, *, data_dir: str | os.PathLike[str] | None = None, redis_url: str | None = None) -> Run:
    """The run of that name. It starts no worker."""
    loader.stop_if_importing()
    require_type("name", name, str, "a run's name, as text")
    check_location(data_dir, redis_url)
    return Run(lookup.opened(name, data_dir, redis_url))


def _run(
    spec: RunSpec,
    stop: threading.Event,
    *,
    name: str | None = None,
    if_exists: Literal["error", "resume"] = "error",
    accept_code: bool = False,
    limits: Limits | None = None,
    workers: int = 1,
    pool: str | None = None,
    detach: bool = False,
    progress: bool = True,
    data_dir: str | os.PathLike[str] | None = None,
    redis_url: str | None = None,
) -> Run:
    loader.stop_if_importing()
    if if_exists not in ("error", "resume"):
        raise InvalidInput("invalid_option", f'if_exists must be "error" or "resume", not {if_exists!r}.')
    check_location(data_dir, redis_url)
    location = Location(data_dir, redis_url)
    pinned = pin(spec, checked_limits(limits), data_dir=location.data_dir)
    if name is None:
        name = made_up_name(type(spec.world).__name__.lower() if spec.world else "run")
    catalogue.require_run_name(name)
    with watching(pinned.load, shown=progress) as watcher:
        options = ResumeOptions(workers, pool, detach, limits=limits, watcher=watcher, stop=stop)
        server = Server(location)
        try:
            if if_exists == "resume" and (uid := catalogue.find(server.store, name)):
                handle = Handle(server, uid, pinned.load)
                _continue(handle, pinned, options, accept_code=accept_code)
            else:
                uid = server.start(name, pinned.spec, checked_limits(limits), options)
                handle = Handle(server, uid, pinned.load)
        except KeyboardInterrupt as interrupt:
            interrupt.add_note(f'Go on with if_exists="resume", or with: hortus resume {quote(name)}')
            raise
    now = handle.summary()
    for hold in now.waiting if now.status == "paused" else ():
        advice = remedy(hold.kind, lambda change: f"run.resume({_ARGUMENTS.get(change, '')})")
        watcher.warn(f"{name} is paused. {hold.message}\n{hold.traceback}{advice}")
    return Run(handle)


def _continue(handle: Handle, pinned: Pinned, options: ResumeOptions, *, accept_code: bool) -> None:
    stored = handle.spec()
    if differences := spec_differences(stored, pinned.spec):
        raise InvalidInput(
            "spec_differs",
            f"The run {handle.name} has another spec: {'; '.join(differences)}. Restore that, or choose another name.",
        )
    hashes = [sorted(source.sha256 for source in spec.sources.values()) for spec in (stored, pinned.spec)]
    has_moved = hashes[0] == hashes[1] and stored.sources != pinned.spec.sources
    resume_run(handle, options.but(spec=pinned.spec if accept_code or has_moved else None))
