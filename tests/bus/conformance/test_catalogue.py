"""Listing runs a page at a time, and finding those that are open, without reading the others."""

from bus import keys, runs
from bus.storage import catalogue, headers
from bus.storage.specs import read_spec
from contracts.spec import Limits
from hortus.runs.summary import open_runs


def add(run, name, *, parent=""):
    return runs.create(run.store, name, read_spec(run.store, run.uid, 0), Limits(), parent=parent)


def test_pages_are_newest_first_and_have_episodes_only_in_a_search(run):
    store = run.store
    episode = add(run, f"bench-{run.uid[:6]}-e0", parent=run.uid)
    add(run, "Fork", parent=run.uid)
    add(run, f"{episode.name}-fork", parent=episode.uid)
    others = [f"{episode.name}-fork", "Fork", "bench"]

    for _ in ("as they were added", "as they are made up for a store of 0.1.0"):
        assert [name for first in (0, 2) for name in catalogue.page(store, first=first, size=2)] == others
        assert list(catalogue.page(store, first=0, size=9, text="E0")) == [others[0], episode.name]
        assert list(catalogue.page(store, first=1, size=9, text="fork")) == ["Fork"]
        assert (catalogue.episode_count(store), len(open_runs(store))) == (1, 4)
        assert list(catalogue.newest(store)) == ["bench", episode.name, *others[1::-1]]
        run.client.delete(keys.BY_AGE, keys.EPISODES_BY_AGE, keys.OPEN)

    runs.remove(store, episode.name, episode.uid)
    assert (list(catalogue.newest(store)), catalogue.episode_count(store)) == (others[::-1], 0)


def test_a_run_that_has_ended_is_read_only_once_in_search_of_holds(run, monkeypatch):
    ended = add(run, "ended")
    runs.stop(run.store, ended.uid, "cancelled")
    read, read_each = [], headers.read_each
    monkeypatch.setattr(headers, "read_each", lambda store, uids: read.extend(uids) or read_each(store, uids))
    for _ in range(3):
        assert [each.name for each, _ in open_runs(run.store)] == ["bench"]
    assert read.count(ended.uid) == 1
