"""Folding a study's episodes with today's code, so that a metric that was written afterwards works on them."""

from collections.abc import Iterable
from functools import cached_property
from hashlib import sha256
from typing import Any, NamedTuple

from msgspec.structs import replace

from bus.storage.headers import Header
from bus.storage.specs import read_spec
from contracts.encoding import encode
from contracts.errors import InvalidInput
from contracts.log import Metric
from contracts.stored_spec import StoredSpec
from hortus.runs.handle import Handle
from hortus.runs.state_reader import metrics_by_tick
from hortus.spec.loaders import load_as_played
from hortus.spec.validate import user_errors
from hortus.studies.schedule import Matchup, Schedule, ScheduledEpisode
from workers.engine.projection import Projection
from workers.engine.rules import Rules
from workers.replay import catch_up, rules_of
from workers.usercode.deadline import deadline


class Folded(NamedTuple):
    """`differs` says that today's code does not reach the state that was played."""

    metrics: list[Metric]
    differs: bool = False


class Folder:
    """Today's code is that of the `given` matchups, or else what the files have now.

    has_read_files: whether it has folded with the files, which may import others that no run has stored.
    kept: what `metrics_of` last made with it.
    """

    has_read_files = False
    kept: Any = None

    def __init__(self, study: Handle, given: Iterable[Matchup] = ()) -> None:
        self._study, self._given = study, tuple(given)
        self._rules: dict[object, Rules] = {}

    @cached_property
    def signature(self) -> str:
        """It stands for the code that does not come from files."""
        return sha256(encode((self._study.stored_code, [each.spec for each in self._given]))).hexdigest()

    def metrics(self, episode: ScheduledEpisode, run: Header) -> Folded:
        """Where today's code reaches another state, it gives only the metrics that the played code lacks."""
        if (carried := self._study.other(run).carried_metrics) is not None:
            return Folded(carried)
        today = self._fold(run, self._todays_rules(episode, run))
        if not today.differs:
            return today
        played = self._fold(run, self._read_rules(run, stored_code=True)).metrics
        names = {name for _, name, _ in played}
        merged = [*played, *(each for each in today.metrics if each[1] not in names)]
        return Folded(sorted(merged, key=lambda metric: metric[0]), differs=True)

    def last_state(self, episode: ScheduledEpisode, run: Header) -> tuple[Any, bool]:
        """The state by today's code, and whether that differs from the one that was played."""
        with user_errors(f"The log of {run.name} cannot be folded."), deadline(run.limits.world_timeout_s):
            projection = self._beginning(run, self._todays_rules(episode, run))
            return catch_up(self._study.store, projection, run.length).state, _differs(projection, run)

    @cached_property
    def _given_by_cell(self) -> dict[object, Matchup]:
        """A cell whose seed was not asked for this time takes the code of its conditions."""
        episodes = list(Schedule(self._given).episodes())
        return {key: each.matchup for each in episodes for key in (each.cell[0], each.cell)}

    def _fold(self, run: Header, rules: Rules) -> Folded:
        if not rules.overrides("metrics"):
            return Folded([])
        failure = f"The metrics of {run.name} cannot be worked out."
        with user_errors(failure), deadline(run.limits.world_timeout_s):
            projection = self._beginning(run, rules)
            return Folded(
                list(metrics_by_tick(self._study.store, projection, run.length)), _differs(projection, run)
            )

    def _beginning(self, run: Header, rules: Rules) -> Projection:
        return Projection(run.uid, self._spec(run), rules).forget_agents()

    def _todays_rules(self, episode: ScheduledEpisode, run: Header) -> Rules:
        given = self._given_by_cell.get(episode.cell) or self._given_by_cell.get(episode.cell[0])
        if given is None or (played := self._spec(run).world) is None:
            return self._read_rules(run, stored_code=self._study.stored_code)
        if (key := (given.spec, encode(played))) not in self._rules:
            today = given.spec.unpacked()
            if today.world is None or today.world.name != played.name:
                return self._read_rules(run, stored_code=True)
            try:  # The world keeps the fields that it was played with.
                with user_errors("The world cannot be built."):
                    world = replace(today.world, config=played.config)
                    self._rules[key] = rules_of(replace(today, world=world), load_as_played)
            except InvalidInput:
                self._rules[key] = self._read_rules(run, stored_code=True)
        return self._rules[key]

    def _read_rules(self, run: Header, *, stored_code: bool) -> Rules:
        """Episodes that have the same world share its rules, since loading code is slow."""
        spec = self._spec(run)
        self.has_read_files |= not stored_code
        key = encode((spec.code or spec.sources, spec.world, spec.needs_consent, stored_code))
        if key not in self._rules:
            episode = self._study.other(run)
            episode.stored_code = stored_code
            self._rules[key] = episode.reader().rules
        return self._rules[key]

    def _spec(self, run: Header) -> StoredSpec:
        return read_spec(self._study.store, run.uid, run.generation)


def differing(study: str, count: int) -> str:
    return f"In {count:,} of the episodes of {study}, today's code does not reach the state that was played."


def _differs(projection: Projection, run: Header) -> bool:
    is_known = run.state_fingerprint and projection.runtime.length == run.state_length
    return bool(is_known) and projection.fingerprint() != run.state_fingerprint
