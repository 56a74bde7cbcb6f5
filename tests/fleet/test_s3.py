"""A user's Redis that seals its runs in a bucket of a real SeaweedFS, and a cluster that seals in a folder."""

import os
import secrets
from contextlib import closing, suppress
from unittest.mock import patch
from urllib.parse import quote

import pytest
from zstandard import ZstdDecompressor

from bus import keys
from bus.connection import segment_files
from bus.storage.compression import unpack
from contracts.errors import DatabaseError
from contracts.ids import turn_id
from tests.fleet.seaweed import BUCKET, KEY_ID, SECRET, Link, Seaweed, with_keys
from tests.support.gardens import AGENTS, HALFWAY, PLAY, TICKS
from tests.support.waiting import wait_until

WRONG = "a-wrong-made-up-key"


@pytest.fixture(scope="module")
def seaweed(tmp_path_factory, heavy):
    with (
        patch.dict(os.environ, with_keys(os.environ), clear=True),
        closing(Seaweed(tmp_path_factory.mktemp("seaweed"))) as seaweed,
    ):
        yield seaweed


@pytest.fixture
def fleet(seaweed, project, server):
    with closing(Link(seaweed.port)) as link:
        yield Fleet(seaweed, project, server, link)


class Fleet:
    """A Redis and a prefix of the bucket. A command knows the store's URL only if it is given `option`."""

    def __init__(self, seaweed, project, server, link):
        self._seaweed, self._project, self._redis, self.link = seaweed, project, server.client, link
        self.prefix = f"lab/{secrets.token_hex(4)}"
        self.url = f"s3://{BUCKET}/{self.prefix}?endpoint={link.endpoint}"
        self.option = f"--store-url={self.url}"

    @property
    def is_noted(self):
        return bool(self._redis.exists(keys.STORE_URL))

    def note(self):
        self._project.run("runs", self.option)

    def play(self, run, *words, **options):
        return self._project.run(PLAY, f"run={run}", "--json", *words, **options)

    def uid_of(self, run):
        return self._redis.hget(keys.NAMES, run).decode()

    def trace(self, run, **options):
        return self._project.run("trace --json", turn_id(self.uid_of(run), seat=1, turn=HALFWAY), **options)

    def objects(self, run=None):
        part = f"/{self.uid_of(run)}/" if run else ""
        return [path for path in self._seaweed.sizes(self.prefix) if part in path]

    def is_sealed(self, run):
        """Whether only the bucket has its log and its evidence."""
        run_keys = keys.of(self.uid_of(run))
        return not (self._redis.xlen(run_keys.log) or self._redis.xlen(run_keys.evidence)) and self.objects(
            run
        )


def test_a_sealed_run_reads_as_before_for_a_client_that_gives_no_url(fleet, project, calm_digest):
    def readings():
        tables = [project.run("table demo", name).stdout for name in ("events", "decisions", "metrics")]
        return [fleet.trace("demo").json, *tables]

    fleet.play("demo")
    before = readings()
    assert len(before[2].splitlines()) == 1 + AGENTS * TICKS
    assert not fleet.is_sealed("demo")

    fleet.note()
    project.python("-m", "workers.sealer")
    assert fleet.is_sealed("demo")
    assert readings() == before
    assert project.json(f"fork demo --at-tick {HALFWAY} --run branch")["digest"] == calm_digest
    assert fleet.is_sealed("branch")

    project.run("export demo demo.hortus")
    elsewhere = {"env": {"HORTUS_REDIS_URL": ""}}
    project.run("import demo.hortus", **elsewhere)
    assert project.run("table demo decisions", **elsewhere).stdout == before[2]


def test_standing_workers_seal(fleet, project, pool, calm_digest):
    pool.start()
    assert fleet.play("demo", pool.OPTION, env={"HORTUS_STORE_URL": fleet.url}).json["digest"] == calm_digest
    wait_until(lambda: fleet.is_sealed("demo"), "the executor has sealed the run")
    assert len(project.run("table demo decisions").stdout.splitlines()) == 1 + AGENTS * TICKS


def test_another_url_is_refused_and_the_same_one_in_other_words_is_not(fleet, project, seaweed):
    fleet.note()
    for other in (fleet.url.replace(fleet.prefix, f"{fleet.prefix}/other"), (project.root / "here").as_uri()):
        assert fleet.url in fleet.play("demo", f"--store-url={other}", code=2).stderr
    assert (project.json("runs"), fleet.objects()) == ([], [])
    project.run("runs --store-url", f"s3://{BUCKET}/{fleet.prefix}/?endpoint={quote(fleet.link.endpoint)}/")


@pytest.mark.parametrize(
    ("slip", "env", "cause"),
    [
        (("", ""), {"AWS_SECRET_ACCESS_KEY": WRONG}, "SignatureDoesNotMatch"),
        (("", ""), {"AWS_ACCESS_KEY_ID": WRONG}, "InvalidAccessKeyId"),
        (("", ""), {"AWS_ACCESS_KEY_ID": f"{KEY_ID}\n"}, "malformed"),
        (("", ""), {"HORTUS_STORE_SECRET": SECRET}, "Set both"),
        (("", ""), {"HORTUS_STORE_ENDPOINT": "127.0.0.1"}, "HORTUS_STORE_ENDPOINT must be"),
        (("", ""), {"AWS_ENDPOINT_URL_S3": "LINK/other"}, "AWS_ENDPOINT_URL_S3"),
        ((f"//{BUCKET}/", "//no-such-bucket/"), {}, "s3://no-such-bucket/"),
        (("=http://", "="), {}, "A store's URL is"),
        (("s3://", f"s3://{KEY_ID}:{SECRET}@"), {}, "It holds no key"),
        (("?", f"?secret_access_key={SECRET}&"), {}, "It holds no key"),
        (("?", f"?{SECRET}&"), {}, "It holds no key"),
    ],
)
def test_a_store_that_cannot_be_used_is_refused_early_and_not_noted(fleet, server, slip, env, cause):
    env = {name: value.replace("LINK", fleet.link.endpoint) for name, value in env.items()}
    refused = fleet.play("demo", f"--store-url={fleet.url.replace(*slip)}", env=env, code=2)
    assert cause in refused.stderr
    assert not any(word in refused.stdout + refused.stderr for word in (KEY_ID, SECRET, WRONG, "Traceback"))
    assert not (fleet.is_noted or server.client.exists(keys.NAMES))


def test_the_stores_own_variables_leave_those_of_aws_to_others(fleet, project):
    fleet.note()
    others = {"AWS_ACCESS_KEY_ID": WRONG, "AWS_SECRET_ACCESS_KEY": WRONG, "AWS_SESSION_TOKEN": WRONG}
    own = {"HORTUS_STORE_KEY_ID": KEY_ID, "HORTUS_STORE_SECRET": SECRET}
    fleet.link.is_cut = True
    fleet.play("demo", env=others | own | {"HORTUS_STORE_ENDPOINT": f"http://127.0.0.1:{fleet.link.target}"})
    assert fleet.is_sealed("demo")


def test_with_the_store_away_a_run_goes_on_and_is_sealed_later(fleet, project, calm_digest):
    fleet.play("old", fleet.option)
    fleet.link.is_cut = True
    played = fleet.play("demo", fleet.option)
    assert played.json["digest"] == calm_digest
    assert played.stderr.count("Sealing waits") == 1
    assert f"{fleet.link.endpoint} does not answer" in played.stderr
    assert not fleet.objects("demo")
    before = fleet.trace("demo").json
    unread = fleet.trace("old", code=1).stderr
    assert "cannot be used" in unread and "damaged" not in unread

    fleet.link.is_cut = False
    project.python("-m", "workers.sealer")
    assert fleet.is_sealed("demo")
    assert fleet.trace("demo").json == before
    fleet.trace("old")


def test_standing_workers_seal_once_the_store_is_back(fleet, pool, calm_digest):
    fleet.note()
    fleet.link.is_cut = True
    executor = pool.start()["executor"]
    assert fleet.play("demo", pool.OPTION).json["digest"] == calm_digest
    executor.wait_to_say("Sealing waits")
    assert not fleet.objects()
    fleet.link.is_cut = False
    wait_until(lambda: fleet.is_sealed("demo"), "the executor has sealed the run")


def test_a_missing_or_short_object_is_named_and_harms_no_other_run(fleet, project, seaweed):
    fleet.play("hurt", fleet.option)
    fleet.play("whole")
    (path,) = fleet.objects("hurt")
    data, before = seaweed.read(path), fleet.trace("hurt").json
    for size in (len(data) - 1, len(data) // 4, 0, None):
        seaweed.client.delete(path) if size is None else seaweed.client.put(path, data[:size])
        assert f"s3://{BUCKET}/{path} is missing or damaged" in fleet.trace("hurt", code=1).stderr
    assert path in project.run("export hurt hurt.hortus", code=1).stderr
    fleet.trace("whole")
    assert [run["run"] for run in project.json("runs")] == ["hurt", "whole"]
    seaweed.client.put(path, data)
    assert fleet.trace("hurt").json == before


def test_a_bucket_that_is_gone_is_not_taken_for_a_damaged_run(fleet):
    """The advice for a damaged run is to remove it."""
    files = segment_files.opened(fleet.url.replace(f"//{BUCKET}/", "//no-such-bucket/"), "folder")
    with pytest.raises(DatabaseError, match="NoSuchBucket") as raised:
        files.get("uid/000000.segment", 0, 10)
    assert raised.value.code == "segments_away"


def test_rm_empties_the_prefix_and_can_be_repeated_if_the_store_was_away(fleet, project):
    fleet.play("first", fleet.option)
    fleet.play("second")
    kept = fleet.objects("second")
    assert fleet.is_sealed("first")
    project.run("rm first")
    assert fleet.objects() == kept != []

    fleet.link.is_cut = True
    assert "cannot be used" in project.run("rm second", code=1).stderr
    fleet.link.is_cut = False
    project.run("rm second")
    assert (project.json("runs"), fleet.objects()) == ([], [])


def test_no_key_is_stored_or_printed(fleet, project, server, seaweed):
    fleet.play("demo", fleet.option)
    assert "Sealing waits" in fleet.play("denied", env={"AWS_SECRET_ACCESS_KEY": WRONG}).stderr
    assert "403" in fleet.trace("demo", env={"AWS_ACCESS_KEY_ID": WRONG}, code=1).stderr
    project.run("status")
    project.run("export demo demo.hortus")

    found = [(command.stdout + command.stderr).encode() for command in project.commands]
    found += [
        path.read_bytes()
        for folder in (project.root, server.folder)
        for path in folder.rglob("*")
        if path.is_file()
    ]
    found += [*packed_values(server.client), *(frames(seaweed.read(path)) for path in fleet.objects())]
    for wanted in (fleet.url, '"stage":"observed"'):  # So the search does see what is there.
        assert any(wanted.encode() in data for data in found)
    assert not any(key.encode() in data for key in (KEY_ID, SECRET, WRONG) for data in found)


def packed_values(client):
    """Unpacked, since the append-only file shows only what is not compressed."""
    for key in client.scan_iter():
        match client.type(key):
            case b"hash":
                values = client.hvals(key)
            case b"stream":
                values = [value for _, fields in client.xrange(key) for value in fields.values()]
            case _:
                values = []
        for value in values:
            with suppress(DatabaseError):
                yield unpack(value)


def frames(segment):
    return ZstdDecompressor().stream_reader(segment, read_across_frames=True).read()


def test_a_cluster_seals_in_a_folder(project, cluster, calm_digest):
    folder = project.root / "sealed"
    assert project.json(PLAY, "run=demo", f"--store-url={folder.as_uri()}")["digest"] == calm_digest
    assert project.json(f"fork demo --at-tick {HALFWAY} --run branch")["digest"] == calm_digest
    for run in ("demo", "branch"):
        uid, home = cluster.uid_of(run), cluster.shard_of_run(run).primary.client
        assert list(folder.glob(f"*/{uid}/*.segment"))
        assert home.xlen(keys.of(uid).log) == home.xlen(keys.of(uid).evidence) == 0
        assert len(project.run("table", run, "decisions").stdout.splitlines()) == 1 + AGENTS * TICKS
        project.run("trace", turn_id(uid, seat=1, turn=HALFWAY))
        project.run("rm", run)
    assert not list(folder.glob("*/*"))
