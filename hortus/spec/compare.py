"""How a stored spec differs from one that is given again."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from contracts.bundle import Bundle
from contracts.stored_spec import CodeRef, Profile, StoredSpec
from workers.model.providers.model import ChatModel

_ONLY_FOR_READERS = ("metrics", "draw")
_NO_PART_OF_A_REPLY = ("input_cost_per_token", "output_cost_per_token", "api_key_env")


def spec_differences(stored: StoredSpec, given: StoredSpec) -> list[str]:
    """But for the contents and the places of their files, which are a matter of accepting code."""
    return list(islice(_differences(stored, given), 10))


def code_differences(stored: StoredSpec, given: StoredSpec) -> tuple[list[str], list[str]]:
    """What has changed among the files and cells that define the spec, and what else has: helpers and values."""
    was, now = stored.bundle, given.bundle
    if was is None or now is None:
        return [], []
    pinned, others, edited = list[str](), list[str](), set[str]()
    for name, module in now.modules.items():
        if module.has_file and name in was.modules and module.sha256 != was.modules[name].sha256:
            (pinned if name in stored.sources else others).append(module.file)
            edited.add(name)
    before = {(each.module, each.name): each for each in was.variables}
    for each in now.variables:
        old = before.get((each.module, each.name))
        if each.module and each.module not in edited and old and old.fingerprint != each.fingerprint:
            if not each.is_definition:
                others.append(f"the value of {each.name}")
            elif was.python == now.python:
                (others if now.modules[each.module].has_file else pinned).append(
                    f"the definition of {each.name}"
                )
    if was.objects != now.objects:
        others.append("a value in a policy, a tool or a prompt")
    return pinned, others


def changes(played: StoredSpec, given: StoredSpec) -> list[str]:
    """All that may make an episode of `given` go otherwise than one of `played` with the same seed."""
    found = spec_differences(_without_prices(replace(played, seed=given.seed)), _without_prices(given))
    for name in sorted(played.schemas.keys() | given.schemas.keys()):
        tools = [
            (spec.schemas.get(name), (it := spec.outside.get(name)) and it.terms) for spec in (played, given)
        ]
        found += [f"the action or tool {name}"] if tools[0] != tools[1] else []
    was, now = played.bundle, given.bundle
    found += (
        _code_changes(was, now, _for_readers(given)) if was and now else ["the code"] if was or now else []
    )
    return list(dict.fromkeys(found))


def _without_prices(spec: StoredSpec) -> StoredSpec:
    def without(policy: CodeRef) -> CodeRef:
        return replace(
            policy, config={k: v for k, v in policy.config.items() if k not in _NO_PART_OF_A_REPLY}
        )

    return replace(
        spec, policies=tuple(without(it) if it.refers_to(ChatModel) else it for it in spec.policies)
    )


def _for_readers(spec: StoredSpec) -> set[tuple[str, str]]:
    """The world's methods that have no part in its events, since none of the user's code calls them."""
    if not (spec.world and spec.bundle):
        return set()
    source = b"".join(module.source or b"" for module in spec.bundle.modules.values())
    uncalled = (name for name in _ONLY_FOR_READERS if f".{name}(".encode() not in source)
    return {(spec.world.module, f"{spec.world.name}.{name}") for name in uncalled}


def _code_changes(was: Bundle, now: Bundle, ignored: set[tuple[str, str]]) -> Iterator[str]:
    """A script or a notebook also has the grid and the analysis, so only what the spec reaches counts there."""
    before, after = ({(it.module, it.name): it for it in each.variables} for each in (was, now))
    for name in sorted(was.modules.keys() & now.modules.keys()):
        stored = now.modules[name]
        is_comparable = stored.set_up is not None and was.python == now.python
        if stored.sha256 != was.modules[name].sha256 and not is_comparable:
            yield f"the file {Path(stored.file).name}"
    for module, name in sorted(before.keys() | after.keys()):
        old, new = before.get((module, name)), after.get((module, name))
        if not module or (module, name) in ignored:
            continue
        if old and new and old.fingerprint != new.fingerprint:
            if was.python == now.python or not new.is_definition:
                yield f"the {'definition' if new.is_definition else 'value'} of {name}"
        elif not (old and new) and (module, name.rpartition(".")[0]) in before.keys() & after.keys():
            yield f"the definition of {name}"  # A class has gained or lost it.
    if was.objects != now.objects or _shared(was) != _shared(now):
        yield "a value in a policy, a tool or a prompt"


def _shared(bundle: Bundle) -> list[bytes | None]:
    return [each.value for each in bundle.variables if not each.module]


def _differences(stored: StoredSpec, given: StoredSpec) -> Iterator[str]:
    for field in ("seed", "mode", "max_ticks"):
        if getattr(stored, field) != getattr(given, field):
            yield f"{field} was {getattr(stored, field)!r} and is {getattr(given, field)!r}"
    if not _is_same(stored.world, given.world):
        yield f"world was {_described(stored.world)} and is {_described(given.world)}"
    if list(stored.agents) != list(given.agents):
        yield f"agents has other ids or another order (it had {len(stored.agents)}, and has {len(given.agents)})"
        return
    pairs = {
        (stored.agents[actor_id], given.agents[actor_id]): actor_id for actor_id in reversed(stored.agents)
    }
    for actor_id in pairs.values():
        was, now = stored.profile(actor_id), given.profile(actor_id)
        before, after = _traits(stored, was, given), _traits(given, now, stored)
        fields = [field for field in before if before[field] != after[field]]
        if not _is_same(stored.policies[was.policy], given.policies[now.policy]):
            fields.append("policy")
        yield from (f"agent {actor_id} has another value for {field}" for field in fields)


def _traits(spec: StoredSpec, profile: Profile, other: StoredSpec) -> dict[str, Any]:
    # An action that only one of the worlds has was added or removed in the code.
    tools = {name for name in profile.tools if name in spec.outside or name in other.schemas}
    return {
        field: getattr(profile, field) for field in ("instructions", "wake", "memory", "history", "tags")
    } | {
        "messages": "send_message" in tools,
        "tools": tools - {"send_message", "remember"},
        "prompt": profile.prompt and profile.prompt.name,
    }


def _is_same(stored: CodeRef | None, given: CodeRef | None) -> bool:
    if stored is None or given is None:
        return stored is given
    if stored.refers_to(ChatModel) and given.refers_to(ChatModel):  # It stores only the options that are set.
        models = [msgspec.convert(each.config, ChatModel) for each in (stored, given)]
        if models[0].identity != models[1].identity:
            return False
    # A field that only one of them has was added or removed in the code.
    was, now = _fields(stored), _fields(given)
    return stored.name == given.name and all(was[field] == now[field] for field in was.keys() & now.keys())


def _fields(code: CodeRef) -> dict[str, Any]:
    return code.config if isinstance(code.config, dict) else {}


def _described(name: CodeRef | None) -> str:
    if name is None:
        return "None"
    return f"{name.name}({', '.join(f'{field}={value!r:.60}' for field, value in _fields(name).items())})"
