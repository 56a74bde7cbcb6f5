"""Starting, opening and loading runs."""

import os
import threading
from pathlib import Path
from shlex import quote
from typing import Literal, TypedDict, Unpack

from bus.connection.location import Location
from bus.storage import catalogue
from contracts.errors import InvalidInput
from contracts.spec import CacheMode, Limits, RunSpec
from contracts.status import ENDED
from contracts.stored_spec import StoredSpec
from hortus.api.run import Run
from hortus.api.study import Study
from hortus.console.progress import watching
from hortus.console.remedies import remedy_in_python
from hortus.runs import lookup
from hortus.runs.handle import Handle, made_up_name
from hortus.runs.options import ResumeOptions
from hortus.runs.reply_cache import with_cache
from hortus.runs.resume import hold_or_warn, resume_run
from hortus.runs.server import Server
from hortus.spec.compare import code_differences, spec_differences
from hortus.spec.pin import as_format_1, pin
from hortus.spec.validate import check_location, checked_limits, require_type
from workers.usercode import loader


class RunOptions(TypedDict, total=False):
    name: str | None
    if_exists: Literal["error", "resume"]
    accept_code: bool
    limits: Limits | None
    cache: CacheMode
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
    cache: reuse the recorded reply to an equal request. With "only", call no model, and hold at a request with none.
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


def open(
    name: str,
    *,
    code: Literal["files", "stored"] = "files",
    data_dir: str | os.PathLike[str] | None = None,
    redis_url: str | None = None,
) -> Run:
    """The run of that name. It starts no worker.

    code: with "stored", use the code that the run stored, whatever the files are now.
    """
    loader.stop_if_importing()
    require_type("name", name, str, "a run's name, as text")
    check_location(data_dir, redis_url)
    lookup.require_code_choice(code)
    return Run(lookup.opened(name, data_dir, redis_url, stored_code=code == "stored"))


def load(file: str | os.PathLike[str], accept_code: bool = False) -> Run | Study:
    """The run or the study in an archive, for reading only. It needs no server, and is held in memory.

    accept_code: let `state` and `replay` run the code that the archive names. Its tables need none.
    """
    from hortus.runs.loaded import Loaded

    loader.stop_if_importing()
    require_type("file", file, str | os.PathLike, "a path")
    require_type("accept_code", accept_code, bool, "True or False")
    loaded = Loaded(Path(file), accept_code=accept_code)
    return Study(loaded) if loaded.header().kind == "sim" else Run(loaded)


def _run(
    spec: RunSpec,
    stop: threading.Event,
    *,
    name: str | None = None,
    if_exists: Literal["error", "resume"] = "error",
    accept_code: bool = False,
    limits: Limits | None = None,
    cache: CacheMode = False,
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
        options = ResumeOptions(workers, pool, detach, limits=limits, cache=cache, watcher=watcher, stop=stop)
        server = Server(location)
        try:
            if if_exists == "resume" and (uid := catalogue.find(server.store, name)):
                handle = Handle(server, uid, pinned.load)
                _continue(handle, pinned.spec, options, accept_code=accept_code)
            else:
                uid = server.start(name, with_cache(pinned.spec, cache), checked_limits(limits), options)
                handle = Handle(server, uid, pinned.load)
        except KeyboardInterrupt as interrupt:
            interrupt.add_note(f'Go on with if_exists="resume", or with: hortus resume {quote(name)}')
            raise
    now = handle.summary()
    for hold in now.waiting if now.status == "paused" else ():
        advice = remedy_in_python(hold, "run")
        watcher.warn(f"{name} is paused. {hold.message}\n{hold.traceback}{advice}")
    for hold in now.waiting if now.status in ENDED else ():
        if hold.kind == "in_doubt":
            watcher.warn(f"{name} is {now.status}. {hold.message} See run.waiting.")
    return Run(handle)


def _continue(handle: Handle, given: StoredSpec, options: ResumeOptions, *, accept_code: bool) -> None:
    stored = handle.spec()
    if differences := spec_differences(stored, given):
        raise InvalidInput(
            "spec_differs",
            f"The run {handle.name} has another spec: {'; '.join(differences)}. Restore that, or choose another name.",
        )
    pinned, others = code_differences(stored, given)
    hashes = [sorted(source.sha256 for source in spec.sources.values()) for spec in (stored, given)]
    if not stored.keeps_order and hashes[0] != hashes[1]:  # Its workers find that out for themselves.
        pinned = loader.changed_files(stored)
    if handle.header().status in ENDED:
        if changed := [*pinned, *others]:
            options.watcher.warn(
                f"{handle.name} has ended already, and was not played again. Its results are from before "
                f"{', '.join(changed)} changed. To play with the change, choose another name."
            )
        return
    has_moved = hashes[0] == hashes[1] and stored.sources != given.sources and not (pinned or others)
    if accept_code or has_moved:
        options = options.but(spec=given if stored.keeps_order else as_format_1(given))
    elif stored.bundle and hold_or_warn(
        handle, pinned, others, options.but(limits=options.limits and checked_limits(options.limits))
    ):
        return
    resume_run(handle, options.but(stored_code=True))
