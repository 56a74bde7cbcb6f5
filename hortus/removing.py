"""Removing a run for good."""

from typing import NamedTuple

from bus import runs
from hortus import belongings
from hortus.sites import Server
from hortus.train import files
from workers.files import RunFiles


class Removal(NamedTuple):
    """`kept` is a training's folder. No archive holds its checkpoint, so it may be the only copy."""

    episodes: list[str]
    kept: str | None


def remove(server: Server | None, name: str) -> Removal:
    """A set goes after its episodes, so that a removal that was cut short can be repeated."""
    names = runs.names(server.store) if server else {}
    if server is None or name not in names:
        raise runs.no_such_run(name, names)
    run = runs.read(server.store, names[name]) or runs.headless(name, names[name])
    runs.stop(server.store, run.uid, "cancelled")  # From here on, a set starts no more episodes.
    names = runs.names(server.store)
    episodes = belongings.episodes(run, names)
    for episode in episodes:
        _remove_one(server, episode, names[episode])
    _remove_one(server, name, run.uid)
    server.store.compact()
    folder = files.training_folder(server.location.data_dir, name)
    return Removal(episodes, str(folder) if run.driver == "train" and folder.exists() else None)


def _remove_one(server: Server, name: str, uid: str) -> None:
    run = runs.read(server.store, uid) or runs.headless(name, uid)
    runs.stop(server.store, uid, "cancelled")  # Its workers hear of that, and let go.
    runs.remove(server.store, name, uid)
    RunFiles(server.location.data_dir, run).remove()
