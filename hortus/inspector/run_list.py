"""A page of the list of runs. It reads only the runs on that page, however many the store has."""

from contextlib import suppress
from typing import Any

from msgspec.structs import asdict

from bus.connection.store import Store
from bus.storage import catalogue, headers
from bus.storage.headers import Header
from contracts.errors import HortusError
from hortus.inspector.run_cache import RunCache
from hortus.runs.summary import open_runs, summarize_each

PAGE_SIZE = 20

NO_RUNS = {"runs": [], "has_more": False, "episodes": 0}


def page(cache: RunCache, store: Store, *, number: int, find: str, only_open: bool) -> dict[str, Any]:
    """Newest first. Episodes are listed only with `find` or `only_open`."""
    first = number * PAGE_SIZE
    if only_open:
        found = [run for run, _ in reversed(open_runs(store)) if find.casefold() in run.name.casefold()]
        listed, has_more = found[first : first + PAGE_SIZE], len(found) > first + PAGE_SIZE
    else:
        uids = catalogue.page(store, first=first, size=PAGE_SIZE + 1, text=find)
        listed = headers.each_or_placeholder(store, dict(list(uids.items())[:PAGE_SIZE]))
        has_more = len(uids) > PAGE_SIZE
    rows = [
        asdict(summary) | {"waiting": len(summary.waiting), "max_ticks": _max_ticks(cache, store, run)}
        for run, summary in zip(listed, summarize_each(store, listed), strict=True)
    ]
    return {"runs": rows, "has_more": has_more, "episodes": catalogue.episode_count(store)}


def _max_ticks(cache: RunCache, store: Store, run: Header) -> int | None:
    with suppress(HortusError):  # A damaged run is still listed, and its own page says what is wrong.
        return cache.max_ticks(store, run) if run.digest else None
    return None
