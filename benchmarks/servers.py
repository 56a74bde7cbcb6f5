"""Servers for one trial. Each store syncs every commit to disk. A function that starts one returns its address."""

import json
import os
import secrets
import shutil
import signal
import socket
import subprocess
import sys
from contextlib import ExitStack, closing
from http.client import HTTPConnection
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import urlsplit

from benchmarks import mock_model
from benchmarks.errors import BenchmarkError
from benchmarks.sandbox import Sandbox

LOOPBACK = "127.0.0.1"
TEMPORAL_SETTINGS = [  # Its defaults throttle a development server.
    "frontend.enableServerVersionCheck=false",
    "frontend.namespaceCount=10000",
    "frontend.namespaceRPS=100000",
    "frontend.rps=100000",
    "history.transferProcessorMaxPollRPS=10000",
    "matching.numTaskqueueReadPartitions=1",
    "matching.numTaskqueueWritePartitions=1",
    "system.enableActivityEagerExecution=true",
]


def redis_program() -> Path:
    """The one binary that serves Hortus and FastStream alike."""
    chosen = os.environ.get("HORTUS_SERVER")
    for name in [chosen] if chosen else ["valkey-server", "redis-server"]:
        if program := shutil.which(name):
            return Path(program).absolute()
    raise BenchmarkError("Found no server. Put valkey-server or redis-server on PATH, or set HORTUS_SERVER.")


def redis(sandbox: Sandbox) -> str:
    # A socket's path must be short, and the cache's may not be.
    path = Path(sandbox.cleanup.enter_context(TemporaryDirectory())) / "redis.sock"
    sandbox.start(
        redis_program(),
        *("--port", "0", "--unixsocket", path, "--save", ""),
        *("--appendonly", "yes", "--appendfsync", "always", "--maxmemory-policy", "noeviction"),
    )
    sandbox.wait_for(path.exists)
    return f"unix://{path}"


def postgres(sandbox: Sandbox, programs: Path) -> str:
    [port], password = _free_ports(1), secrets.token_hex()
    (sandbox.folder / "password").write_text(password)
    user = None
    if os.geteuid() == 0:  # PostgreSQL refuses to run as root.
        user = "nobody"
        shutil.chown(sandbox.folder, user)
    try:
        sandbox.call(
            programs / "initdb",
            *("--pgdata=store", "--username=postgres", "--encoding=UTF8", "--no-sync"),
            *("--auth=password", "--pwfile=password"),
            user=user,
        )
    except PermissionError:
        raise BenchmarkError(f"The user {user} cannot run {programs}. Choose another --cache.") from None
    listen = ("-h", LOOPBACK, "-p", port)
    sandbox.start(programs / "postgres", "-D", "store", "-k", "", *listen, user=user, stop=signal.SIGQUIT)
    sandbox.wait_for(lambda: subprocess.call([programs / "pg_isready", "-q", *listen]) == 0)
    return f"postgresql://postgres:{password}@{LOOPBACK}:{port}/postgres"


def temporal(sandbox: Sandbox, programs: Path) -> str:
    port, http_port, metrics_port = _free_ports(3)
    sandbox.start(
        programs / "temporal",
        *("server", "start-dev", "--headless", "--db-filename=store.db", f"--ip={LOOPBACK}"),
        *(f"--port={port}", f"--http-port={http_port}", f"--metrics-port={metrics_port}"),
        *("--sqlite-pragma=journal_mode=WAL", "--sqlite-pragma=synchronous=FULL"),
        *(f"--dynamic-config-value={setting}" for setting in TEMPORAL_SETTINGS),
    )
    sandbox.wait_for(lambda: "Metrics:" in sandbox.log.read_text())  # The end of its banner.
    return f"{LOOPBACK}:{port}"


def model(sandbox: Sandbox, latency_s: float, probe: str = "speed") -> str:
    [port] = _free_ports(1)
    sandbox.start(sys.executable, "-m", mock_model.__name__, port, str(latency_s), probe)
    sandbox.wait_for(lambda: mock_model.READY in sandbox.log.read_text())
    return f"http://{LOOPBACK}:{port}/v1"


def model_counts(url: str) -> mock_model.Counts:
    with closing(HTTPConnection(urlsplit(url).netloc, timeout=10)) as connection:
        connection.request("GET", "/counts")
        return mock_model.Counts(**json.load(connection.getresponse()))


def _free_ports(count: int) -> list[str]:
    with ExitStack() as held:  # All at once, so that they differ.
        sockets = [held.enter_context(socket.create_server((LOOPBACK, 0))) for _ in range(count)]
        return [str(each.getsockname()[1]) for each in sockets]
