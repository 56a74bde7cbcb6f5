"""Plays the episodes of a study, many at once on the same workers.

Each episode is an ordinary run, named after its key. When it ends, its result is recorded in the study's log.
A resumed study skips the episodes that have a result, and finds by name those that had begun.
"""

import time
from collections import defaultdict, deque
from collections.abc import Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from math import ceil
from operator import add
from statistics import fmean
from typing import Literal

from msgspec.structs import replace

from bus import runs
from bus.storage import headers, replies
from bus.storage.headers import Header
from bus.storage.holds import read_holds, release_hold
from bus.storage.specs import read_spec_with_code
from contracts.holds import budget_hold
from contracts.spec import Limits
from contracts.status import ENDED
from hortus.runs import reply_cache
from hortus.runs.artifacts import episode_prefix
from hortus.runs.driver import DriverContext, Stopped
from hortus.spec.loaders import load_as_played
from hortus.spec.validate import user_errors
from hortus.studies.cells import Cell, Result, Spent, read_cells
from hortus.studies.schedule import CellId, Schedule, ScheduledEpisode, number_of
from hortus.text import spending
from workers.engine.projection import Projection
from workers.replay import project, reach, rules_of

_POLL_S = 0.05
_NOTE_SPENDING_S = 1
_STARTED_TOGETHER = 16
# These keep the workers busy. With more, each episode would only be slower and nearer to its max_time_s.
_MOST_AT_ONCE, _AGENTS_AT_ONCE = 32, 512


def play(context: DriverContext, schedule: Schedule, at_once: int | None = None) -> None:
    """Plays until every episode has a result. Pauses the study if an episode is held or the budget is spent."""
    if at_once is None:
        agents = max(len(matchup.spec.unpacked().agents) for matchup in schedule.matchups)
        at_once = min(_MOST_AT_ONCE, ceil(_AGENTS_AT_ONCE / agents))
    if schedule.cache:
        reply_cache.catch_up(context.store)
    _Study(context, schedule, at_once).play()


class _Study:
    def __init__(self, context: DriverContext, schedule: Schedule, at_once: int) -> None:
        self._context, self._store, self._limits = context, context.store, context.run.limits
        cells = read_cells(context.store, context.run, schedule.episodes())
        retired = read_cells(context.store, context.run, schedule.retired_episodes())
        self._retire(retired, {episode.cell: number_of(episode.key) for episode, _, _ in cells})
        self._cache = schedule.cache
        self._earlier = defaultdict[CellId, list[str]](list)
        for cell in retired:
            self._earlier[cell.episode.cell] += [cell.run.uid] if cell.run else []
        self._waiting = deque(_by_seed(cell.episode for cell in cells if not cell.result))
        self._begun = {cell.episode.key: cell.run for cell in cells if cell.run and not cell.result}
        self._playing: dict[str, tuple[ScheduledEpisode, float]] = {}  # By uid, each with its deadline.
        self._held: list[Header] = []
        self._warned = False
        self._done, self._total = len(cells) - len(self._waiting), len(cells)
        self._spent_on_done = Spent().plus(cell.result for cell in cells)
        self._spent_on_retired = Spent().plus(cell.run or cell.result for cell in retired)
        self._spent, self._noted_at = Spent(), 0.0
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
        self._add_up()
        self._note_spending()
        if self._held:
            self._context.pause(self._held[0].pause_reason)

    def _start_more(self) -> bool:
        """Side by side, since each start is several round trips to a server that is busy with the others."""
        room = 0 if self._held else min(self._at_once - len(self._playing), len(self._waiting))
        with ThreadPoolExecutor(_STARTED_TOGETHER) as threads:
            return len(list(threads.map(self._start, [self._waiting.popleft() for _ in range(room)]))) > 0

    def _start(self, episode: ScheduledEpisode) -> None:
        name = episode_prefix(self._context.run) + episode.key
        spec = reply_cache.with_cache(episode.spec(), self._cache, self._earlier.get(episode.cell, ()))
        uid = self._context.start_episode(name, spec, self._share_of_limits())
        self._playing[uid] = episode, time.monotonic() + (episode.matchup.max_time_s or float("inf"))

    def _poll(self) -> None:
        """Records the episodes that have stopped, and stops those that are asleep, late or over the budget."""
        ended = {}
        for run in headers.require_each(self._store, list(self._playing)):
            episode, deadline = self._playing[uid := run.uid]
            self._begun[episode.key] = run
            if run.status == "running":
                if run.is_asleep or time.monotonic() > deadline:
                    runs.stop(self._store, uid, "cancelled")
                continue
            del self._playing[uid]
            self._warn_once(run)
            if run.status == "paused":
                self._held.append(run)
                continue
            ended[episode.key] = self._result(episode, self._begun.pop(episode.key))
            if self._cache:
                replies.add(self._store, run)
        self._context.note_each("episode", ended)
        self._done += len(ended)
        self._spent_on_done = self._spent_on_done.plus(ended.values())
        self._add_up()
        self._keep_budget()

    def _add_up(self) -> None:
        settled = Spent(*map(add, self._spent_on_done, self._spent_on_retired))
        spent = self._spent = settled.plus(self._begun.values())
        progress = f"{self._done:,} of {self._total:,} episodes, {spent.decisions:,} decisions"
        progress += spending(spent.tokens, spent.usd)
        if self._spent_on_done.usd and self._done < self._total:
            expected = settled.usd + self._spent_on_done.usd / self._done * (self._total - self._done)
            progress += f" of about ${max(expected, spent.usd):,.4f}"
        self._context.watcher.status(f"{self._context.run.name}: {progress}")
        if time.monotonic() > self._noted_at + _NOTE_SPENDING_S:
            self._note_spending()

    def _note_spending(self) -> None:
        self._noted_at = time.monotonic()
        self._context.note_spending(self._spent.tokens, self._spent.usd)

    def _keep_budget(self) -> None:
        uid, spent = self._context.run.uid, self._spent
        hold = budget_hold(uid, self._limits, cost_usd=spent.usd, tokens=spent.tokens)
        if hold and self._done < self._total and self._cache != "only":
            self._stop_all("paused", "budget")
            for uid in (*self._playing, *(run.uid for run in self._held)):
                for own in read_holds(self._store, uid):  # An episode may have spent the whole budget alone.
                    if own.kind == "budget":
                        release_hold(self._store, own)
            self._note_spending()
            self._context.hold(hold)

    def _retire(self, retired: Iterable[Cell], numbers: Mapping[CellId, int]) -> None:
        """One is cancelled if a later episode has taken its place. Any other may be asked for again, and waits."""
        for episode, run, _ in retired:
            if run and run.status not in ENDED and numbers.get(episode.cell, -1) > number_of(episode.key):
                runs.stop(self._store, run.uid, "cancelled")
            elif run and run.status == "running":
                runs.stop(self._store, run.uid, "paused", "requested")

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


def _by_seed(episodes: Iterable[ScheduledEpisode]) -> list[ScheduledEpisode]:
    """Each condition gets its first seed before any gets its second, so that a half-played study has pairs."""
    places: dict[object, count[int]] = defaultdict(count)
    return sorted(episodes, key=lambda episode: next(places[episode.cell[0]]))
