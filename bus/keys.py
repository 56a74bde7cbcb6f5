"""The names of keys and channels. A run's keys share one hash tag, so a script may touch them all."""

from functools import lru_cache
from typing import NamedTuple

# These texts are stored, and workers of release 0.1.0 use them, so they cannot change.
NAMES = "hortus:names"
TEMPORARY_RUNS = "hortus:errands"
MEMBERS = "hortus:members"

BY_AGE = "hortus:runs"
EPISODES_BY_AGE = "hortus:episodes"
UNSEALED = "hortus:unsealed"
OPEN = "hortus:open"
COPIES = "hortus:copies"
STORE_URL = "hortus:store"
REPLIES = "hortus:replies"
REPLIES_READ = "hortus:replies:read"


class RunKeys(NamedTuple):
    """The keys of one run. Those from `snapshot` on are caches, which a resume can rebuild."""

    run: str
    specs: str
    log: str
    evidence: str
    records: str
    inputs: str
    holds: str
    segments: str
    snapshot: str
    gathered: str
    leases: str
    claims: str
    strikes: str
    timers: str
    intents: str
    agent: str
    model: str
    executor: str
    tools: str
    registrar: str


@lru_cache(maxsize=1024)
def of(uid: str) -> RunKeys:
    return RunKeys(*(f"hortus:{{{uid}}}:{name}" for name in RunKeys._fields))


def sealing(uid: str) -> str:
    return f"hortus:{{{uid}}}:sealing"


def pool_runs(pool: str) -> str:
    return f"hortus:pool:{pool}"


def notifications(pool: str, role: str) -> str:
    return f"hortus:hints:{pool}:{role}"


def deliveries(consumer: str) -> str:
    return f"hortus:parcels:{consumer}"
