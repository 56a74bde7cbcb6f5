"""Removing a run for good."""

from typing import NamedTuple

from bus import runs
from bus.connection.compaction import compact
from bus.storage import catalogue, headers, replies
from hortus.runs import artifacts
from hortus.runs.kinds import kind_named
from hortus.runs.server import Server
from workers.run_files import RunFiles


class Removal(NamedTuple):
    """`kept` is the folder of a training or a solve. No archive holds its files, so they may be the only copy."""

    episodes: list[str]
    kept: str | None
    kind: str


def remove(server: Server | None, name: str) -> Removal:
    """A run goes after its episodes, so that a removal that was cut short can be repeated."""
    if server is None or (uid := catalogue.find(server.store, name)) is None:
        raise catalogue.no_such_run(name, catalogue.names(server.store) if server else ())
    store, data_dir = server.store, server.location.data_dir
    run = headers.read_or_placeholder(store, name, uid)
    runs.stop(store, uid, "cancelled")  # From here on, it starts no more episodes.
    episodes = artifacts.descendants(store, run)
    replies.forget(store, {each.uid for each in (*episodes, run)})
    for each in (*reversed(episodes), run):
        runs.stop(store, each.uid, "cancelled")  # Its workers hear of that, and let go.
        runs.remove(store, each.name, each.uid)
        RunFiles(data_dir, each).remove()
        for owner in filter(None, (each.uid, each.parent)):
            artifacts.metrics_file(data_dir, owner).unlink(missing_ok=True)
    compact(store)
    folder_of = kind_named(run.kind).folder
    folder = folder_of(data_dir, name) if folder_of else None
    kept = str(folder) if folder and folder.exists() else None
    return Removal([each.name for each in episodes], kept, run.kind)
