"""The runtimes that are compared, and one trial of each: fresh processes on an empty store."""

import json
import sys
from pathlib import Path
from typing import NamedTuple

from benchmarks import install, servers
from benchmarks.cases import AGENTS, ASK_CPU, HTTP, LATENCY, THROUGHPUT, Case
from benchmarks.job import ANSWER, Figures, Job
from benchmarks.sandbox import Sandbox, open_sandbox

HORTUS = "hortus"


class Peer(NamedTuple):
    """`workers` are the roles that run in processes of their own, beside the client."""

    library: str
    guarantee: str
    server: str | None = None
    workers: tuple[str, ...] = ()
    cases: tuple[Case, ...] = (HTTP, THROUGHPUT, LATENCY)


DBOS_CASES = (HTTP, THROUGHPUT, LATENCY, AGENTS)
PEERS = {
    "aiohttp": Peer("aiohttp", "a bare loop in lockstep, which stores nothing", cases=(HTTP, ASK_CPU)),
    "pydantic-ai": Peer("pydantic_ai", "agents in lockstep on one client; stores nothing", cases=(AGENTS,)),
    "dbos-sqlite": Peer("dbos", "each step committed to SQLite (WAL)", cases=DBOS_CASES),
    "dbos-postgres": Peer("dbos", "each step committed to PostgreSQL", "postgres", cases=DBOS_CASES),
    "langgraph": Peer("langgraph", 'each node committed to SQLite (WAL), durability="sync"'),
    "temporal": Peer(
        "temporal", "local activities; development server on SQLite, limits raised", "temporal", ("worker",)
    ),
    "faststream": Peer(
        "faststream",
        "appendfsync always, a dedupe guard, no reclaiming",
        "redis",
        ("agent", "model", "tool"),
        cases=(THROUGHPUT, LATENCY),
    ),
}


def prepare(runtime: str, cache: Path) -> None:
    """Install what `runtime` needs, so that no download shares the machine with a trial."""
    if peer := PEERS.get(runtime):
        install.library(cache, peer.library)
        if peer.server in install.SERVERS:
            install.server(cache, peer.server)


def trial(runtime: str, case: Case, cache: Path) -> Figures:
    with open_sandbox(cache) as sandbox:
        model_url = servers.model(sandbox, case.latency_s, case.probe) if case.over_http else None
        if runtime == HORTUS:
            _start_hortus(sandbox, case, model_url)
        else:
            _start_peer(sandbox, case, model_url, PEERS[runtime], cache)
        answer = sandbox.folder / ANSWER
        sandbox.wait_for(answer.exists)
        figures = json.loads(answer.read_text())
        if model_url:
            # A peer makes one decision before it is timed, and so does Hortus in two cases.
            warm_up = 1 if runtime != HORTUS or case in (AGENTS, ASK_CPU) else 0
            requests = (case.decisions + warm_up) * case.calls
            figures["bytes/request"] = _mean_request_bytes(sandbox, model_url, requests)
        return figures


def _mean_request_bytes(sandbox: Sandbox, model_url: str, expected: int) -> float:
    """Fails if a call was left out or made twice, since the time would then be that of other work."""
    counts = servers.model_counts(model_url)
    if counts.requests != expected:
        raise sandbox.failure(f"The model got {counts.requests:,} requests, and not {expected:,}")
    return counts.body_bytes / counts.requests


def _start_hortus(sandbox: Sandbox, case: Case, model_url: str | None) -> None:
    # Some probes look inside the server, so they get one of ours. The rest use the embedded one.
    address = servers.redis(sandbox) if case.probe in ("storage", "resume", "ask_cpu", "chat_space") else None
    sandbox.environment |= Job(case, address, model_url).as_environment()
    sandbox.environment["HORTUS_SERVER"] = str(servers.redis_program())
    sandbox.start(sys.executable, "-m", "benchmarks.ours")


def _start_peer(sandbox: Sandbox, case: Case, model_url: str | None, peer: Peer, cache: Path) -> None:
    match peer.server:
        case "redis":
            address = servers.redis(sandbox)
        case "postgres":
            address = servers.postgres(sandbox, install.server(cache, "postgres"))
        case "temporal":
            address = servers.temporal(sandbox, install.server(cache, "temporal"))
        case _:
            address = None
    sandbox.environment |= Job(case, address, model_url).as_environment()
    module = f"on_{peer.library}" if case.probe == "speed" else f"{case.probe}_on_{peer.library}"
    program = [install.library(cache, peer.library), "-m", f"benchmarks.peers.{module}"]
    for role in (*peer.workers, "client"):
        sandbox.start(*program, role)
