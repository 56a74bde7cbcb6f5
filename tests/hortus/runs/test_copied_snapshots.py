"""Forks and imports start from snapshots, which change nothing but the time that they take."""

import base64
import json
import zipfile

import msgspec
import pytest

import hortus
from bus import keys
from bus.storage import catalogue, log
from hortus.inspector.timeline import Timeline
from hortus.runs import archive, copied_snapshots
from hortus.runs.handle import Handle
from hortus.spec.loaders import load_as_played
from hortus.testing.backend import InProcess
from hortus.worlds.arena import Arena
from tests.hortus.runs.stories import VILLAGE_RECIPE, in_garden, play, traces
from tests.hortus.runs.test_bad_archives import Shelf
from tests.hortus.runs.village import village
from workers import replay
from workers.engine import snapshots

APART = 30


def idler(observation):
    return hortus.Decision(action="wait")


@pytest.fixture(autouse=True)
def starts(monkeypatch):
    """Takes snapshots often, and lists the length at which each fold begins."""
    found, fold = [], replay.fold

    def noting(projection, *arguments, **keywords):
        found.append(projection.runtime.length)
        return fold(projection, *arguments, **keywords)

    monkeypatch.setattr(snapshots, "events_until_next", lambda size: APART)
    monkeypatch.setattr(replay, "fold", noting)
    return found


def imported(shelf, *, accept_code, name="copy"):
    archive.import_(shelf, shelf.file, name=name, accept_code=accept_code)
    backend = InProcess(load_as_played, store=shelf.store)
    return hortus.Run(Handle(backend, catalogue.find(shelf.store, name)))


def exported(run, folder):
    shelf = Shelf(folder)
    run.export(shelf.file)
    return shelf


def jump(run, tick):
    handle = run._handle
    return Timeline(handle.store, run.uid, handle.spec(), handle.load).frame(handle.header(), tick)


def lengths(run):
    return [each.length for each in copied_snapshots.stored(run._handle.store, run.uid, until=10**9)]


@pytest.mark.parametrize(
    "changes",
    [{}, {"max_ticks": 9}, {"world": {"tithe": 1}}, {"policy_uri": "random://"}],
    ids=["same", "finished", "world", "policy"],
)
def test_a_fork_starts_from_snapshots_and_plays_as_it_would_without(starts, changes):
    parent = play(village(max_ticks=12))
    starts.clear()
    fork = parent.fork(9, progress=False, **changes)
    state, frame = fork.state, jump(fork, 7)
    assert starts and min(starts) >= APART

    parent._handle.store.client.delete(keys.of(parent.uid).snapshot)
    without = parent.fork(9, progress=False, **changes)
    assert (fork.digest, state, frame) == (without.digest, without.replay().state, jump(without, 7))
    seen = [[each["observation"] for each in traces(run)] for run in (fork, without)]
    assert seen[0] == seen[1]  # The ids in them are the fork's own.


def test_a_fork_of_a_built_in_world_keeps_them_under_a_policy_of_the_users(starts):
    parent = play(in_garden(max_ticks=20))
    starts.clear()
    parent.fork(19, policy_uri=idler, progress=False)
    assert starts and min(starts) >= APART


def test_a_fork_gets_none_from_after_its_tick():
    parent = play(village(max_ticks=12))
    fork = parent.fork(7, max_ticks=7, progress=False)
    kept = fork._handle.header().length
    assert [at for at in lengths(fork) if at < kept] == [at for at in lengths(parent) if at < kept] != []
    assert max(lengths(fork)) <= kept < max(lengths(parent))


def test_a_damaged_snapshot_does_not_stop_a_copy(tmp_path):
    parent = play(village(max_ticks=12))
    parent._handle.store.client.xadd(
        keys.of(parent.uid).snapshot, {"snapshot": b"?"}, f"{lengths(parent)[-1] + 1}-0"
    )
    assert imported(exported(parent, tmp_path), accept_code=True).digest == parent.digest


@pytest.mark.parametrize(
    ("spec", "accept_code"),
    [
        (village(max_ticks=12), True),
        (in_garden(max_ticks=20), False),
        (in_garden(idler, max_ticks=20), False),
        (hortus.RunSpec(world=Arena(), agents=[hortus.Agent(it) for it in "abcd"], max_ticks=12), False),
    ],
    ids=["village", "garden", "garden with a user's policy", "arena"],
)
def test_a_finished_import_starts_from_snapshots(tmp_path, starts, spec, accept_code):
    run = play(spec)
    expected, shelf = (run.state, jump(run, run.ticks)), exported(run, tmp_path)
    starts.clear()
    for name in ("copy", "with other ids"):
        copy = imported(shelf, accept_code=accept_code, name=name)
        assert (copy.state, jump(copy, run.ticks)) == expected
    assert starts and min(starts) >= APART


def test_an_unfinished_import_resumes_from_a_snapshot(tmp_path, starts):
    spec = village(max_ticks=None, wake="message")
    run = play(spec)
    for _ in range(8):
        run.send("all", "Work")
        run.resume(progress=False)
    run.send("all", "Work")
    shelf = exported(run, tmp_path)
    run.resume(progress=False)
    starts.clear()
    assert imported(shelf, accept_code=True).resume(progress=False).digest == run.digest
    assert starts and min(starts) >= APART


def test_snapshots_of_other_code_are_not_handed_on(tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("workers.executor.world.code_hash", lambda spec: "other")
        run = play(village(max_ticks=12))
    assert lengths(run)
    assert not lengths(imported(exported(run, tmp_path), accept_code=True))
    assert len(lengths(run.fork(12, progress=False))) <= 1  # Its executor may take one as it ends.


def test_a_snapshot_that_seems_to_hold_a_secret_is_not_exported(tmp_path, monkeypatch):
    run = play(village(names=["a-very-secret-name-123"], max_ticks=12))
    monkeypatch.setenv("SOME_API_KEY", "a-very-secret-name-123")
    with zipfile.ZipFile(exported(run, tmp_path).file) as package:
        assert lengths(run) and not package.read("snapshots.jsonl")


def with_each(change):
    return lambda text: b"".join(
        json.dumps(change(json.loads(it))).encode() + b"\n" for it in text.splitlines()
    )


@pytest.mark.parametrize(
    "edit",
    [
        lambda text: None,
        with_each(lambda line: line | {"content": "AAAA"}),
        with_each(lambda line: line | {"length": line["length"] + 1}),
    ],
    ids=["missing", "unreadable", "misplaced"],
)
def test_an_archive_does_without_snapshots_that_are_of_no_use(tmp_path, edit):
    shelf = exported(run := play(in_garden(max_ticks=20)), tmp_path)
    shelf.rewrite("snapshots.jsonl", edit)
    copy = imported(shelf, accept_code=False)
    assert (lengths(copy), copy.state) == ([], run.state)


def test_without_consent_a_snapshot_may_hold_only_data(tmp_path):
    def with_a_pattern(line):
        *rest, _ = msgspec.msgpack.decode(base64.b64decode(line["content"]))
        content = msgspec.msgpack.encode([*rest, msgspec.msgpack.encode(["re.Pattern", ["a", 0]])])
        return line | {"content": base64.b64encode(content).decode()}

    shelf = exported(run := play(in_garden(max_ticks=20)), tmp_path)
    shelf.rewrite("snapshots.jsonl", with_each(with_a_pattern))
    copy = imported(shelf, accept_code=False)
    assert log.snapshot(shelf.store, copy.uid)
    assert copy.state == run.state


SCRIPT = """
import farm, hortus

class Watched(farm.Village):
    def evolve(self, state, event, actor_id):
        if state.grain["ann"] == 5:
            open(MARK, "w").close()
        return super().evolve(state, event, actor_id)

agents = [hortus.Agent(name, policy=farm.Farmer) for name in ["ann", *"bcdefghijklmnopqrst"]]
hortus.run(hortus.RunSpec(world=Watched(), agents=agents, max_ticks=55), name="farm").export("farm.hortus")
"""


def test_they_outlast_a_move_of_the_files_and_a_later_consent(project):
    """The import puts the code in another place, and consent pins it again. Each may give it another hash."""
    mark = project.root / "folded-from-the-start"
    script = SCRIPT.replace("MARK", repr(str(mark)))
    files = [project.write("farm.py", VILLAGE_RECIPE), project.write("script.py", script)]
    project.python("script.py")
    for file in (*files, mark):
        file.unlink()
    project.run("import farm.hortus --run moved")
    project.run("fork moved --at-tick 52 --run on --accept-code")
    project.run("resume moved --accept-code")
    states = project.python("-c", "import hortus; print(hortus.open('moved').state, hortus.open('on').state)")
    assert states.stdout.count("'ann': 55") == 2
    assert not mark.exists()
