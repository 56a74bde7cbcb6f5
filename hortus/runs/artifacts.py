"""What belongs to a run but is stored apart from it: its episodes, its folder and the checkpoints it plays."""

import sys
from bisect import bisect_left
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from bus.connection.store import Store
from bus.storage import catalogue, headers
from bus.storage.headers import Header
from contracts.stored_spec import StoredSpec
from hortus.policies.trained.model import TrainedModel
from hortus.runs.consent import all_specs, built_in_driver
from hortus.runs.kinds import kind_named
from hortus.spec.pin import with_driver


def episode_prefix(run: Header) -> str:
    """It has part of the uid, so that a run never takes the episodes of a removed namesake for its own."""
    return f"{run.name[:150]}-{run.uid[:6]}-"


def is_episode(other: Header, *, of: Header) -> bool:
    if not other.name.startswith(episode_prefix(of)):
        return False
    return catalogue.owner_of(other.name, other.parent, lambda _: of.uid) == of.uid


def owner_of(store: Store, run: Header) -> Header | None:
    """The run that this one is an episode of, if there is one."""
    uid = None if run.driver else catalogue.owner_of(run.name, run.parent, partial(catalogue.find, store))
    owner = headers.read(store, uid) if uid else None
    return owner if owner and kind_named(owner.kind).has_episodes else None


def descendants(store: Store, run: Header) -> list[Header]:
    """The run's episodes, interviews and labels, and then theirs. Each has the uid of its `parent`."""
    uids = catalogue.names(store)
    names, found, parents = sorted(uids), list[Header](), [run]
    while parents:
        likely = {name: parent for parent in parents for name in _starting(names, episode_prefix(parent))}
        others = headers.each_or_placeholder(store, {name: uids[name] for name in likely})
        pairs = zip(others, likely.values(), strict=True)
        parents = [
            replace(other, parent=parent.uid) for other, parent in pairs if is_episode(other, of=parent)
        ]
        found += parents
    return found


def _starting(names: list[str], prefix: str) -> list[str]:
    """`names` are in order."""
    return names[bisect_left(names, prefix) : bisect_left(names, prefix + chr(sys.maxunicode))]


def metrics_file(data_dir: Path, uid: str) -> Path:
    """Where a study keeps its metrics once it has worked them out."""
    return data_dir / "metrics" / f"{uid}.msgpack"


def artifact_folder(spec: StoredSpec) -> str | None:
    driver = built_in_driver(spec)
    return driver.artifact_folder() if driver else None


def with_own_folder(spec: StoredSpec, data_dir: Path, name: str) -> StoredSpec:
    """The copy of a run must not write over the files of its original."""
    if (driver := built_in_driver(spec)) and (folder := kind_named(driver.kind).folder):
        return with_driver(spec, driver.with_artifact_folder(folder(data_dir, name)))
    return spec


def played_checkpoints(spec: StoredSpec) -> list[str]:
    policies = (policy for each in all_specs(spec) for policy in each.policies)
    trained = (policy.config for policy in policies if policy.refers_to(TrainedModel))
    return sorted(
        {str(config["file"]) for config in trained if isinstance(config, dict) and "file" in config}
    )
