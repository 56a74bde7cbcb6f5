"""Plays the episodes of a study, many at once on the same workers.

Each episode is an ordinary run, named after its key. When it ends, its result is recorded in the study's log.
A resumed study skips the episodes that have a result, and finds by name those that had begun.
"""

import time
from collections import deque
from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor
from math import ceil
from statistics import fmean
from typing import Literal, NamedTuple

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from bus import runs
from bus.connection.store import Store
from bus.storage import headers
from bus.storage.headers import Header
from bus.storage.holds import read_holds, release_hold
from bus.storage.specs import read_spec_with_code
from contracts.holds import budget_hold
from contracts.spec import Limits
from hortus.runs.artifacts import episode_prefix
from hortus.runs.driver import DriverContext, Stopped, notes
from hortus.spec.loaders import load_as_played
from hortus.spec.validate import user_errors
from hortus.studies.schedule import Schedule, ScheduledEpisode
from hortus.text import spending
from workers.engine.projection import Projection
from workers.replay import project, reach, rules_of

_POLL_S = 0.05
_STARTED_TOGETHER = 16
# These keep the workers busy. With more, each episode would only be slower and nearer to its max_time_s.
_MOST_AT_ONCE, _AGENTS_AT_ONCE = 32, 512


class Result(Struct, frozen=True):
    """An episode's outcome. `reward` is the agents' mean at its last event, or None if the episode failed."""

    run: str
    simulation: str
    policy_uri: str
    seed: int
    status: str
    reward: float | None
    digest: str
    ticks: int
    decisions: int
    tokens: int
    cost_usd: float


def results(store: Store, uid: str, schedule: Schedule) -> dict[str, Result]:
    """Returns the results recorded so far, by key and in the schedule's order."""
    keys = [episode.key for episode in schedule.episodes()]
    noted = notes(store, uid, keys)
    return {key: msgspec.convert(noted[key], Result) for key in keys if key in noted}


def play(context: DriverContext, schedule: Schedule, at_once: int | None = None) -> None:
    """Plays until every episode has a result. Pauses the study if an episode is held or the budget is spent."""
    if at_once is None:
        agents = max(len(matchup.spec.unpacked().agents) for matchup in schedule.matchups)
        at_once = min(_MOST_AT_ONCE, ceil(_AGENTS_AT_ONCE / agents))
    _Study(context, schedule, at_once).play()


class _Spent(NamedTuple):
    usd: float = 0
    tokens: int = 0
    decisions: int = 0

    def plus(self, episodes: Collection[Result | Header]) -> "_Spent":
        return _Spent(
            self.usd + sum(each.cost_usd for each in episodes),
            self.tokens + sum(each.tokens for each in episodes),
            self.decisions + sum(each.decisions for each in episodes),
        )


class _Study:
    def __init__(self, context: DriverContext, schedule: Schedule, at_once: int) -> None:
        self._context, self._store, self._limits = context, context.store, context.run.limits
        done = results(context.store, context.run.uid, schedule)
        self._waiting = deque(episode for episode in schedule.episodes() if episode.key not in done)
        self._playing: dict[str, tuple[ScheduledEpisode, float]] = {}  # By uid, each with its deadline.
        self._held: list[Header] = []
        self._warned = False
        self._done, self._total = len(done), len(done) + len(self._waiting)
        self._spent = _Spent().plus(done.values())
        self._at_once = max(1, min(at_once, len(self._waiting), self._limits.concurrency or at_once))

    def play(self) -> None:
        try:
            while self._playing or (self._waiting and not self._held):
                self._context.check()
                self._poll()
                if not self._start_more():
                    time.sleep(_POLL_S)
        except Stopped:
            status = headers.require(self._store, self._context.run.uid).status
            if status == "paused" or status == "cancelled":  # Standing workers would go on playing them.
                self._stop_all(status, "requested")
            raise
        if self._held:
            self._context.pause(self._held[0].pause_reason)

    def _start_more(self) -> bool:
        """Side by side, since each start is several round trips to a server that is busy with the others."""
        room = 0 if self._held else min(self._at_once - len(self._playing), len(self._waiting))
        with ThreadPoolExecutor(_STARTED_TOGETHER) as threads:
            return len(list(threads.map(self._start, [self._waiting.popleft() for _ in range(room)]))) > 0

    def _start(self, episode: ScheduledEpisode) -> None:
        name = episode_prefix(self._context.run) + episode.key
        uid = self._context.start_episode(name, episode.spec(), self._share_of_limits())
        self._playing[uid] = episode, time.monotonic() + (episode.matchup.max_time_s or float("inf"))

    def _poll(self) -> None:
        """Records the episodes that have stopped, and stops those that are asleep, late or over the budget."""
        running, ended = [], {}
        for run in headers.require_each(self._store, list(self._playing)):
            episode, deadline = self._playing[uid := run.uid]
            if run.status == "running":
                running.append(run)
                if run.is_asleep or time.monotonic() > deadline:
                    runs.stop(self._store, uid, "cancelled")
                continue
            del self._playing[uid]
            self._spent = self._spent.plus([run])
            self._warn_once(run)
            if run.status == "paused":
                self._held.append(run)
            else:
                ended[episode.key] = self._result(episode, run)
        self._context.note_each("episode", ended)
        self._done += len(ended)
        spent = self._spent.plus(running)
        self._context.watcher.status(
            f"{self._context.run.name}: {self._done:,} of {self._total:,} episodes, "
            f"{spent.decisions:,} decisions{spending(spent.tokens, spent.usd)}"
        )
        hold = budget_hold(self._context.run.uid, self._limits, cost_usd=spent.usd, tokens=spent.tokens)
        if hold and (self._playing or self._waiting or self._held):
            self._stop_all("paused", "budget")
            for uid in (*self._playing, *(run.uid for run in self._held)):
                for own in read_holds(self._store, uid):  # An episode may have spent the whole budget alone.
                    if own.kind == "budget":
                        release_hold(self._store, own)
            self._context.hold(hold)

    def _warn_once(self, run: Header) -> None:
        """Episodes are alike, so only the first one that has warnings shows them."""
        for warning in () if self._warned else run.warnings:
            self._context.watcher.warn(f"{run.name}: {warning}")
        self._warned |= bool(run.warnings)

    def _result(self, episode: ScheduledEpisode, run: Header) -> Result:
        return Result(
            run=run.name,
            simulation=episode.matchup.simulation,
            policy_uri=episode.matchup.policy_uri,
            seed=episode.seed,
            status=run.status,
            reward=None if run.status == "failed" else self._mean_reward(episode, run),
            digest=run.digest,
            ticks=run.ticks,
            decisions=run.decisions,
            tokens=run.tokens,
            cost_usd=run.cost_usd,
        )

    def _share_of_limits(self) -> Limits:
        """Returns one episode's share of the study's limits, which apply to all its episodes together."""
        concurrency, rate = self._limits.concurrency, self._limits.rate_per_minute
        concurrency = concurrency and concurrency // self._at_once
        rate = rate and max(rate / self._at_once, 0.001)
        return replace(self._limits, concurrency=concurrency, rate_per_minute=rate)

    def _stop_all(self, status: Literal["paused", "cancelled"], reason: str) -> None:
        for uid in self._playing:
            runs.stop(self._store, uid, status, reason if status == "paused" else "")

    def _mean_reward(self, episode: ScheduledEpisode, run: Header) -> float:
        spec = (
            read_spec_with_code(self._store, run)
            if run.generation
            else self._context.with_code(episode.spec())
        )
        with user_errors(f"The reward of {run.name} cannot be worked out."):
            rules = rules_of(spec, load_as_played)
            if run.snapshot_due:
                return fmean(project(self._store, run.uid, spec, rules).rewards())
            beginning = Projection(run.uid, spec, rules).forget_agents()
            return fmean(reach(self._store, beginning, run.position).rewards())
