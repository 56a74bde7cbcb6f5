"""An archive is taken whole or not at all."""

import json
import zipfile
from hashlib import sha256

import pytest

import hortus
from bus import archive_file, copy, keys
from bus.connection.location import Location
from hortus.runs import archive
from hortus.testing.backend import fake_store
from tests.hortus.runs.stories import busy_village, in_garden, play, traces


class Shelf:
    """One archive, and an empty store to import it into."""

    def __init__(self, folder):
        self.store, self.file, self.data_dir = fake_store(), folder / "run.hortus", folder / "data"
        self._was_opened = False

    def open(self):
        self._was_opened = True
        return self.store

    def import_(self):
        return archive.import_(self, self.file, name=None, accept_code=False)

    def refusal(self):
        with pytest.raises(hortus.InvalidInput) as refused:
            self.import_()
        assert not self._was_opened or self.store.client.keys() == []
        assert not self.data_dir.exists()
        return refused.value

    def rewrite(self, member, edit, *, method=zipfile.ZIP_DEFLATED, declared_size=None):
        """Edit one member and make the checksum fit, from nothing but the manual's account of the format."""
        with zipfile.ZipFile(self.file) as package:
            members = {name: package.read(name) for name in package.namelist()}
        members[member] = edit(members[member])
        with zipfile.ZipFile(self.file, "w", method) as package:
            package.comment = bytes(64)
            for name, content in members.items():
                if content is not None:
                    package.writestr(name, content)
            if declared_size:
                package.getinfo(member).file_size = declared_size
        body = self.file.read_bytes()[:-64]
        self.file.write_bytes(body + sha256(body).hexdigest().encode())


@pytest.fixture(scope="module")
def run():
    return play(in_garden(agents=1, max_ticks=2))


@pytest.fixture
def shelf(tmp_path, run):
    shelf = Shelf(tmp_path)
    run.export(shelf.file)
    return shelf


def swap(old, new):
    def edit(content):
        assert old in content
        return content.replace(old, new, 1)

    return edit


def test_the_format_is_as_documented(shelf, run):
    with zipfile.ZipFile(shelf.file) as package:
        manifest = json.loads(package.read("manifest.json"))
    assert (manifest["hortus_archive"], manifest["run"]["digest"]) == (2, run.digest)
    shelf.rewrite("log.jsonl", lambda content: content)
    assert shelf.import_() == "test"


def test_it_is_refused_when_it_is_cut_short(shelf):
    whole = shelf.file.read_bytes()
    for length in range(0, len(whole), 7):
        shelf.file.write_bytes(whole[: -1 - length])
        assert shelf.refusal().code == "archive_damaged"


def test_it_is_refused_whichever_byte_is_altered(shelf):
    whole = shelf.file.read_bytes()
    for place, byte in enumerate(whole):
        shelf.file.write_bytes(whole[:place] + bytes([byte ^ 1 << place % 8]) + whole[place + 1 :])
        assert shelf.refusal().code in ("archive_damaged", "archive_too_large")


@pytest.mark.parametrize("around", [b"x%s", b"%sx"])
def test_it_is_refused_with_a_byte_added(shelf, around):
    shelf.file.write_bytes(around % shelf.file.read_bytes())
    assert shelf.refusal().code == "archive_damaged"


@pytest.mark.parametrize(
    ("member", "edit", "code"),
    [
        ("manifest.json", swap(b'"hortus_archive":2', b'"hortus_archive":3'), "archive_too_new"),
        ("manifest.json", swap(b'"schema_version":2', b'"schema_version":3'), "archive_too_new"),
        ("evidence.jsonl", swap(b'"schema_version":1', b'"schema_version":3'), "archive_too_new"),
        ("manifest.json", swap(b'"uid":"', b'"uid":"}'), "archive_damaged"),
        ("specs.jsonl", swap(b'"policy":0', b'"policy":5'), "archive_damaged"),
        ("specs.jsonl", lambda content: b"", "archive_damaged"),
        ("log.jsonl", swap(b"MOVE_OK", b"MOVE_NO"), "log_altered"),
        ("log.jsonl", lambda content: content.splitlines(keepends=True)[0], "archive_damaged"),
        ("evidence.jsonl", lambda content: content + b"{\n", "archive_damaged"),
        ("texts.jsonl", lambda content: None, "archive_damaged"),
    ],
)
def test_a_fitting_checksum_does_not_save_faulty_contents(shelf, member, edit, code):
    shelf.rewrite(member, edit)
    assert shelf.refusal().code == code


@pytest.mark.parametrize(
    ("member", "size", "limit"),
    [
        ("log.jsonl", archive_file.MAX_UNPACKED_BYTES + 1, "64 GiB"),
        ("sources.jsonl", archive_file.MAX_HELD_BYTES + 1, "512 MiB"),
    ],
)
def test_one_past_a_limit_is_refused_before_it_is_unpacked(shelf, member, size, limit):
    shelf.rewrite(member, lambda content: b"Unpacking this would give another error", declared_size=size)
    refusal = shelf.refusal()
    assert (refusal.code, limit in str(refusal)) == ("archive_too_large", True)


def test_a_member_cannot_unpack_to_more_than_it_declares(shelf):
    shelf.rewrite("texts.jsonl", lambda content: b'""\n' * 1_000_000, declared_size=3)
    assert shelf.refusal().code == "archive_damaged"


def test_only_deflate_is_unpacked(shelf):
    shelf.rewrite("texts.jsonl", lambda content: content, method=zipfile.ZIP_BZIP2)
    assert shelf.refusal().code == "archive_damaged"


def test_a_line_past_the_limit_is_neither_read_nor_written(shelf, run, monkeypatch):
    monkeypatch.setattr(archive_file, "MAX_LINE_BYTES", 500)
    assert shelf.refusal().code == "archive_too_large"
    before = shelf.file.read_bytes()
    with pytest.raises(hortus.InvalidInput, match="too large"):
        run.export(shelf.file)
    assert [file.read_bytes() for file in shelf.file.parent.iterdir()] == [before]


def test_a_module_cannot_choose_where_it_is_written(shelf):
    sources = b'"sources":{"../../escaped":{"file":"/nowhere.py","sha256":"0"}}'
    shelf.rewrite("specs.jsonl", swap(b'"sources":{}', sources))
    assert shelf.refusal().code == "archive_damaged"


def test_a_copy_that_loses_a_key_on_the_way_is_not_kept(run):
    """Its keys expire, so a server that evicts only such keys may take one."""
    store = fake_store()
    with pytest.raises(hortus.DatabaseError, match="dropped part of the copy"):
        copy.write(
            store,
            "copy",
            copy.read(run._handle.store, run.uid),
            before_naming=lambda: store.client.delete(keys.of(run.uid).log),
        )
    assert store.client.keys() == []


def test_each_step_of_an_import_may_be_sent_twice(tmp_path, own_redis, monkeypatch):
    """As it is when a reply is lost."""
    run, location = busy_village(), Location(tmp_path, own_redis.url)
    run.export(tmp_path / "run.hortus")
    once = type(run._handle.store).script
    with monkeypatch.context() as patch:
        patch.setattr(type(run._handle.store), "script", lambda *words: (once(*words), once(*words))[1])
        archive.import_(location, tmp_path / "run.hortus", name=None, accept_code=False)
    copy = hortus.open("test", redis_url=own_redis.url)
    assert (copy.uid, copy.digest, traces(copy)) == (run.uid, run.digest, traces(run))
    assert own_redis.client.llen(keys.of(run.uid).inputs) == 1
    assert {own_redis.client.ttl(key) for key in own_redis.client.scan_iter()} == {-1}


def test_a_run_that_is_removed_meanwhile_leaves_no_archive(tmp_path):
    run = play(in_garden())
    contents = copy.read(run._handle.store, run.uid)
    list(contents.pages)
    run._handle.store.client.flushall()
    with pytest.raises(hortus.InvalidInput, match="removed"):
        archive_file.write(tmp_path / "run.hortus", archive_file.Archive(contents, {}, None))
    assert list(tmp_path.iterdir()) == []
