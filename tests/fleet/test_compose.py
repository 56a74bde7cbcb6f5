"""compose.yaml, as Docker Compose reads it. Its services run here as plain processes, with no image."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
from functools import partial
from pathlib import Path
from urllib.error import HTTPError
from urllib.request import HTTPCookieProcessor, ProxyHandler, Request, build_opener

import pytest
from redis import Redis

from bus import keys
from bus.connection.embedded import find_program
from tests.fleet.nodes import LOOPBACK, PASSWORD, free_port
from tests.fleet.seaweed import SECRET, find_weed, remove_sockets, with_keys
from tests.support.gardens import AGENTS, PLAY, TICKS
from tests.support.processes import kill
from tests.support.waiting import wait_until

ROOT = Path(__file__).parents[2]
WORKERS = ("agent", "model", "executor", "registrar")
SECRETS = {
    "HORTUS_REDIS_PASSWORD": PASSWORD,
    "HORTUS_UI_TOKEN": "a-token-for-the-inspector",
    "HORTUS_STORE_SECRET": SECRET,
}
PORTS = (6379, 7340, 8080, 8333, 8888, 9333, 18080, 18333, 18888, 19333)


@pytest.fixture(scope="module")
def config(tmp_path_factory, heavy):
    """`docker compose config` on a copy, which keeps the tester's own `.env` files out of it."""
    folder = tmp_path_factory.mktemp("compose")
    shutil.copy(ROOT / "compose.yaml", folder)
    for program in (["docker", "compose"], ["docker-compose"]):
        if (
            shutil.which(program[0])
            and not subprocess.run([*program, "version"], capture_output=True).returncode
        ):
            break
    else:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Docker Compose is not installed.")
    plain = {
        name: value for name, value in os.environ.items() if not name.startswith(("HORTUS_", "COMPOSE_"))
    }
    words = [*program, "--profile", "ollama", "--profile", "seaweedfs", "config", "--format", "json"]
    return lambda env: subprocess.run(words, cwd=folder, env=plain | env, capture_output=True, text=True)


def services_of(result):
    assert (result.returncode, result.stderr) == (0, "")
    return json.loads(result.stdout.replace("$$", "$"))["services"]


class Stack:
    """Each service's own command and environment. Only addresses and /data are changed, to ones of the test's."""

    def __init__(self, project, services):
        self._project = project
        self.ports = ports = {str(port): str(free_port()) for port in PORTS}
        self.redis_port, self.ui_port, self.s3_port = ports["6379"], ports["7340"], ports["8333"]
        text = re.sub(r"(?<=@)redis(?=:)|(?<=//)seaweedfs(?=:)|0\.0\.0\.0", LOOPBACK, json.dumps(services))
        text = text.replace('"/data"', json.dumps(str(project.root / "data")))
        self.services = json.loads(re.sub(rf"\b({'|'.join(ports)})\b", lambda match: ports[match[0]], text))
        programs = self.programs = project.root / "bin"
        programs.mkdir()
        server = Path(find_program())
        (programs / "redis-server").symlink_to(server)
        beside = server.resolve().parent  # The server may be a link, with no client next to it.
        (programs / "redis-cli").symlink_to(beside / server.name.replace("server", "cli"))
        self._path = os.pathsep.join(map(str, [programs, Path(sys.executable).parent, os.defpath]))

    def start(self, name):
        service = self.services[name]
        entrypoint = ["hortus"] if "build" in service else service["entrypoint"] or []
        return self._spawn(name, *entrypoint, *service["command"])

    def is_healthy(self, name):
        kind, line = self.services[name]["healthcheck"]["test"]
        assert kind == "CMD-SHELL"
        return self._spawn(name, "sh", "-c", line).wait().code == 0

    def wait_for(self, *names):
        for name in names:
            wait_until(partial(self.is_healthy, name), f"{name} is healthy")

    def _spawn(self, name, *words):
        return self._project.spawn(*words, env=self.services[name]["environment"] | {"PATH": self._path})


@pytest.fixture
def stack(config, project):
    """Its processes also have the keys of another AWS account, as `.env.model` may give them."""
    project.env = with_keys(project.env, "ANOTHERKEYID", "made-up-secret-of-another-account")
    stack = Stack(project, services_of(config(SECRETS)))
    (stack.programs / "weed").symlink_to(find_weed())
    yield stack
    project.kill_everything()  # As the end of a container would.
    remove_sockets(stack.ports.values())


@pytest.mark.parametrize("missing", ["HORTUS_REDIS_PASSWORD", "HORTUS_UI_TOKEN"])
def test_no_secret_has_a_default(config, missing):
    refused = config(SECRETS | {missing: ""})
    assert refused.returncode != 0
    assert missing in refused.stderr


def test_without_a_secret_nothing_is_sealed_and_the_store_does_not_start(config, project):
    services = services_of(config(SECRETS | {"HORTUS_STORE_SECRET": "", "HORTUS_EXTRAS": "train"}))
    for name in ("inspector", *WORKERS):
        assert not any(text for key, text in services[name]["environment"].items() if "STORE" in key)
        assert services[name]["build"]["args"]["EXTRAS"] == "s3,train"
    assert "HORTUS_STORE_SECRET" in Stack(project, services).start("seaweedfs").wait(2).stderr


def test_every_service_is_fit_to_deploy(config):
    services = services_of(config(SECRETS))
    assert services.keys() == {"redis", "seaweedfs", "inspector", "ollama", *WORKERS}
    assert {name for name, service in services.items() if "profiles" in service} == {"ollama", "seaweedfs"}
    for service in services.values():
        assert service["user"].split(":")[0] not in ("root", "0")
        assert service["restart"] == "unless-stopped"
        assert all(port["host_ip"] == LOOPBACK for port in service.get("ports", ()))
        assert not any(
            each in str([service.get("command"), service["healthcheck"]]) for each in SECRETS.values()
        )
    for role in WORKERS:
        assert not services[role].keys() & {"ports", "container_name"}, "It could not be scaled."
        assert "stop_grace_period" in services[role]
    for name in ("redis", "seaweedfs"):
        assert [(each["type"], each["target"]) for each in services[name]["volumes"]] == [("volume", "/data")]
        assert all(services[role]["depends_on"][name]["condition"] == "service_healthy" for role in WORKERS)


def test_users_code_is_mounted_read_only_at_its_own_path(config):
    services = services_of(config(SECRETS | {"HORTUS_CODE_DIR": "/srv/lab"}))
    for name in ("inspector", *WORKERS):
        (mount,) = (each for each in services[name]["volumes"] if each["type"] == "bind")
        assert (mount["source"], mount["target"], mount["read_only"]) == ("/srv/lab", "/srv/lab", True)


def test_a_password_that_would_break_the_url_is_refused(config, project):
    stack = Stack(project, services_of(config(SECRETS | {"HORTUS_REDIS_PASSWORD": "open/sesame"})))
    assert "only letters, digits" in stack.start("redis").wait(2).stderr


def test_the_services_play_a_run_seal_it_keep_it_through_a_crash_and_stop_cleanly(
    stack, project, calm_digest
):
    assert not stack.is_healthy("seaweedfs")
    servers = [stack.start(name) for name in ("redis", "seaweedfs")]
    stack.wait_for("redis", "seaweedfs")
    with pytest.raises(HTTPError, match="403"):
        build_opener(ProxyHandler({})).open(f"http://{LOOPBACK}:{stack.s3_port}/hortus")
    assert "password" in project.run(f"runs --redis-url redis://{LOOPBACK}:{stack.redis_port}", code=2).stderr
    assert not stack.is_healthy("agent")
    workers = [stack.start(role) for role in WORKERS]
    stack.start("inspector")
    stack.wait_for("inspector", *WORKERS)
    assert not any(each in str(process.words) for process in project.processes() for each in SECRETS.values())
    assert not any("Warning" in worker.stderr for worker in workers)

    user = {"HORTUS_REDIS_URL": f"redis://:{PASSWORD}@{LOOPBACK}:{stack.redis_port}"}
    user |= {"HORTUS_STORE_KEY_ID": "hortus", "HORTUS_STORE_SECRET": SECRET}
    user |= {"HORTUS_STORE_ENDPOINT": f"http://{LOOPBACK}:{stack.s3_port}"}
    assert project.json(PLAY, "run=demo", "--pool=default", env=user)["digest"] == calm_digest
    with Redis.from_url(user["HORTUS_REDIS_URL"]) as client:
        evidence = keys.of(client.hget(keys.NAMES, "demo").decode()).evidence
        wait_until(lambda: not client.xlen(evidence), "the run is sealed")
    kill(*(server.pid for server in servers))
    _, seaweedfs = (stack.start(name) for name in ("redis", "seaweedfs"))
    stack.wait_for("redis", "seaweedfs")
    table = wait_until(  # The gateway answers a moment before it knows where its files are.
        lambda: (read := project.run("table demo decisions", env=user, code=None)).code == 0 and read.stdout,
        "the sealed run can be read",
    )
    assert len(table.splitlines()) == 1 + AGENTS * TICKS

    inspector, browser = (
        f"http://{LOOPBACK}:{stack.ui_port}",
        build_opener(ProxyHandler({}), HTTPCookieProcessor()),
    )
    with pytest.raises(HTTPError, match="401"):
        browser.open(f"{inspector}/api/runs")
    browser.open(Request(inspector, f"token={SECRETS['HORTUS_UI_TOKEN']}".encode(), {"Origin": inspector}))
    assert b"demo" in browser.open(f"{inspector}/api/runs").read()
    for worker in workers:
        worker.signal(signal.SIGTERM)
        worker.wait(0)
    seaweedfs.signal(signal.SIGTERM)
    seaweedfs.wait(0)
