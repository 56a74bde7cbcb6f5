"""How a run was set up and where it came from, and how the setups of two runs differ."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from bus.connection.store import Store
from bus.storage import headers
from bus.storage.headers import Header
from contracts.stored_spec import StoredSpec
from hortus.analysis.tables import policy_label
from hortus.runs import artifacts, stored_files

_MOST_AGENTS_LISTED = 1_000
_MOST_DIFFERENCES = 20


def facts(store: Store, run: Header, spec: StoredSpec) -> dict[str, Any]:
    return {
        "world": spec.world and spec.world.name,
        "mode": spec.mode,
        "seed": str(spec.seed),
        "max_ticks": spec.max_ticks,
        "agent_count": len(spec.agents),
        "agents": list(islice(spec.agents, _MOST_AGENTS_LISTED)),
        "policies": list(dict.fromkeys(map(policy_label, spec.policies))),
        "origin": _origin(store, run, spec),
        "code_files": [Path(each.file).name for each in stored_files.read(spec).files],
    }


def _origin(store: Store, run: Header, spec: StoredSpec) -> dict[str, Any] | None:
    """An inquiry is an interview or a labelling. A fork's `run` is None if its parent is not in this store."""
    if owner := artifacts.owner_of(store, run):
        return {"relation": "episode", "run": owner.name}
    if not (run.parent or spec.past):
        return None
    parent = headers.read(store, run.parent) if run.parent else None
    if run.driver:
        return {"relation": "inquiry", "run": parent.name} if parent else None
    tick = spec.past[-1].until_tick if spec.past else 0
    return {"relation": "fork", "run": parent and parent.name, "tick": tick}


def code(spec: StoredSpec) -> dict[str, Any]:
    stored = stored_files.read(spec)
    files = [
        {
            "file": it.file,
            "today": it.today(),
            "source": None if it.source is None else it.source.decode(errors="replace"),
        }
        for it in stored.files
    ]
    return {"files": files, "values": stored.values, "packages": stored.packages}


def differences(a: StoredSpec, b: StoredSpec) -> list[tuple[str, Any, Any]]:
    """A name and both values for each difference. Agents that differ in the same way share a row."""
    return list(islice(_differences(a, b), _MOST_DIFFERENCES))


def _differences(a: StoredSpec, b: StoredSpec) -> Iterator[tuple[str, Any, Any]]:
    ours, theirs = _of_run(a), _of_run(b)
    for name in ours | theirs:
        if ours.get(name) != theirs.get(name):
            yield name, ours.get(name), theirs.get(name)
    groups: dict[tuple[int, int], list[str]] = {}
    for actor_id in filter(b.agents.__contains__, a.agents):
        groups.setdefault((a.agents[actor_id], b.agents[actor_id]), []).append(actor_id)
    for first, *others in groups.values():
        ours, theirs = _of_agent(a, first), _of_agent(b, first)
        who = f"{first} and {len(others):,} more" if others else first
        yield from (
            (f"{name} of {who}", ours[name], theirs[name]) for name in ours if ours[name] != theirs[name]
        )


def _of_run(spec: StoredSpec) -> dict[str, Any]:
    fields = spec.world.config if spec.world and isinstance(spec.world.config, dict) else {}
    return {
        "seed": spec.seed,
        "mode": spec.mode,
        "max_ticks": spec.max_ticks,
        "agents": len(spec.agents),
        "stored code": spec.code[:12] if spec.code else None,
        "world": spec.world and spec.world.name,
    } | {f"world.{name}": value for name, value in fields.items()}


def _of_agent(spec: StoredSpec, actor_id: str) -> dict[str, Any]:
    profile = spec.profile(actor_id)
    policy = spec.policies[profile.policy]
    return {
        "policy": policy_label(policy),
        "policy settings": policy.config or None,
        "prompt": profile.prompt and profile.prompt.name,
    } | {name: getattr(profile, name) for name in ("instructions", "tools", "wake", "memory", "history")}
