"""Pairs a suite's simulations with policies, making the matchups that a study stores."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from contracts.errors import InvalidInput
from contracts.spec import Limits, with_policy
from hortus import policies
from hortus.policies.trained.model import TrainedModel
from hortus.spec.pin import pin
from hortus.studies.grid import own_policies
from hortus.studies.schedule import Matchup, PackedSpec
from hortus.verbs.episodic import Series

MOST_EPISODES = 1_000_000


class Policy(NamedTuple):
    """A policy to compare. `label` names it in tables, and `decider` is the value for an Agent's `policy`."""

    label: str
    decider: object


def resolved(uri: str, data_dir: Path) -> Policy:
    """Resolves a policy URI. A checkpoint is fetched now, so that every episode of a study plays the same one."""
    policy = policies.resolve(uri)
    return Policy(uri, policy.pinned(data_dir) if isinstance(policy, TrainedModel) else policy)


def matchups(
    suite: Sequence[Series], rivals: Sequence[Policy], limits: Limits, data_dir: Path
) -> tuple[Matchup, ...]:
    """Pairs each series with each of the `rivals`, or with its agents' own policies if there are none."""
    _require_playable(suite, len(rivals) or 1)
    made = []
    for series in suite:
        specs = {rival.label: with_policy(series.spec, rival.decider) for rival in rivals}
        for label, spec in (specs or {own_policies(series.spec): series.spec}).items():
            packed = PackedSpec.of(pin(replace(spec, seed=series.first_seed), limits, data_dir=data_dir).spec)
            seeds = series.first_seed, series.episodes
            conditions = {**series.conditions, "policy_uri": label} if series.conditions else None
            made.append(Matchup(series.name, label, packed, *seeds, series.max_time_s, conditions))
    return tuple(made)


def _require_playable(suite: Sequence[Series], rivals: int) -> None:
    if not suite:
        raise InvalidInput("bad_suite", "The suite is empty. Put a SimulationConfig in it.")
    ((commonest, count),) = Counter(series.name for series in suite).most_common(1)
    if count > 1:
        raise InvalidInput("bad_suite", f"{count} simulations are named {commonest}. Give each its own name.")
    if (total := rivals * sum(series.episodes for series in suite)) > MOST_EPISODES:
        raise InvalidInput(
            "bad_suite", f"That makes {total:,} episodes, and a set has at most {MOST_EPISODES:,}. Split it."
        )
    if any(series.first_seed + series.episodes > 2**63 for series in suite):
        raise InvalidInput("bad_suite", "The episodes' seeds would pass 2**63. Give a smaller seed.")
