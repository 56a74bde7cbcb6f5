"""What is run, and at what size. A scenario is the cases that one question needs."""

from typing import NamedTuple


class Case(NamedTuple):
    """`probe` names a module of `ours/`, and `world` a function of `ours/specs.py` or, for `cold`, a recipe.

    For `chat_space`, `world` names a policy of that module. `calls` is the number of model calls in one turn.
    """

    agents: int
    ticks: int
    world: str = "loop"
    probe: str = "speed"
    latency_s: float = 0
    over_http: bool = False
    calls: int = 1

    @property
    def decisions(self) -> int:
        return self.agents * self.ticks

    def __str__(self) -> str:
        model = f", {self.latency_s * 1000:.0f} ms model" if self.latency_s else ""
        calls = f", {self.calls} calls a turn" if self.calls > 1 else ""
        http = ", over HTTP" if self.over_http else ""
        probe = "" if self.probe == "speed" else f", {self.probe.replace('_', ' ')}"
        return f"{self.world} {self.agents:,} x {self.ticks:,}{calls}{model}{http}{probe}"


HTTP = Case(agents=1000, ticks=3, latency_s=0.5, over_http=True)
WIDE_HTTP = HTTP._replace(agents=10_000)
COLD_FAKE = Case(agents=1, ticks=1, world="navigation", probe="cold")
COLD_HTTP = COLD_FAKE._replace(over_http=True)
THROUGHPUT = Case(agents=100, ticks=20)
LATENCY = Case(agents=1, ticks=200)
FANOUT = Case(agents=1000, ticks=3, latency_s=0.5)
GARDEN = Case(agents=100, ticks=20, world="garden")
MARKET = Case(agents=100, ticks=20, world="market")
LARGE_MARKET = Case(agents=10_000, ticks=3, world="market")
MORE_AGENTS = Case(agents=1000, ticks=20)
MORE_TICKS = Case(agents=100, ticks=200, probe="storage")  # One long run answers three questions.
SHORT_LIFE = Case(agents=10, ticks=200, probe="worker_memory")
LONG_LIFE = Case(agents=10, ticks=2000, probe="worker_memory")
EARLY_KILL = Case(agents=100, ticks=10, probe="resume")
LATE_KILL = Case(agents=100, ticks=100, probe="resume")
AGENTS = Case(agents=100, ticks=3, probe="agents", latency_s=0.5, over_http=True, calls=5)
ASK_CPU = Case(agents=100, ticks=6, probe="ask_cpu", latency_s=0.05, over_http=True, calls=5)
SHORT_CHAT = Case(agents=1, ticks=1, world="ask", probe="chat_space", over_http=True, calls=20)
LONG_CHAT = SHORT_CHAT._replace(calls=200)
SHORT_SDK_CHAT = SHORT_CHAT._replace(world="sdk")
LONG_SDK_CHAT = LONG_CHAT._replace(world="sdk")
CHATS = [SHORT_CHAT, LONG_CHAT, SHORT_SDK_CHAT, LONG_SDK_CHAT]

SCENARIOS = {
    "http": [HTTP],
    "wide-http": [HTTP, WIDE_HTTP],
    "cold": [COLD_FAKE, COLD_HTTP],
    "throughput": [THROUGHPUT],
    "latency": [LATENCY],
    "fanout": [FANOUT],
    "garden": [THROUGHPUT, GARDEN],
    "market": [GARDEN, MARKET, LARGE_MARKET],
    "scaling": [THROUGHPUT, MORE_AGENTS, MORE_TICKS],
    "server-memory": [MORE_TICKS],
    "replay": [MORE_TICKS],
    "worker-memory": [SHORT_LIFE, LONG_LIFE],
    "resume": [EARLY_KILL, LATE_KILL],
    "agents": [AGENTS],
    "ask-cpu": [ASK_CPU],
    "chat-space": CHATS,
}
ONE_TRIAL = {SHORT_LIFE, LONG_LIFE, *CHATS}  # Slow, and memory does not vary with the machine's load.
