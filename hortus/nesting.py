"""The code that a driven run carries inside its spec: the specs of its episodes, or a solve's evaluators.

All is read from the stored values, so that none of that code is loaded.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import msgspec
from msgspec.structs import replace

from contracts.errors import DatabaseError, InvalidInput
from contracts.pinned import Code, PinnedSpec
from hortus.simulating.plan import Packed
from workers import code

# Each built-in driver, and those of its fields whose items have a `spec`.
_DRIVERS = {
    ("hortus.optimize.solving.driver", "Solve"): (),
    ("hortus.simulating.driver", "Sim"): ("matchups",),
    ("hortus.train.driver", "Training"): ("curriculum", "evaluation"),
}
_EVALUATE = ("workers.executor.evaluating", "Evaluate")


def specs(spec: PinnedSpec) -> list[PinnedSpec]:
    """The spec, and those inside it."""
    with _readable():
        return [spec, *(_unpacked(part) for parts in _parts(spec).values() for part in parts)]


def with_each(spec: PinnedSpec, change: Callable[[PinnedSpec], PinnedSpec]) -> PinnedSpec:
    """The spec after `change` to it and to each spec inside it."""
    inner = iter(specs(spec)[1:])
    changed = {
        field: [part | {"spec": msgspec.to_builtins(Packed.of(change(next(inner))))} for part in parts]
        for field, parts in _parts(spec).items()
    }
    if spec.driver and changed:
        spec = replace(spec, driver=replace(spec.driver, config=spec.driver.config | changed))
    return change(spec)


def needing_consent(spec: PinnedSpec) -> list[str]:
    """What a person who consents to this spec trusts: users' files, and other code by its name."""
    with _readable():
        return list(dict.fromkeys(text for each in specs(spec) for text in _needing_consent(each)))


def _needing_consent(spec: PinnedSpec) -> Iterator[str]:
    yield from (source.file for source in spec.sources.values())
    tools, prompts = (tool.code for tool in spec.outside.values()), (each.prompt for each in spec.profiles)
    for named in filter(None, (spec.world, spec.driver, *spec.policies, *tools, *prompts)):
        if _path(named) == _EVALUATE:
            for source in named.config["sources"].values():
                yield from (f"its stored copy of {file}" for file in source["files"])
        elif not (named.module in spec.sources or _path(named) in _DRIVERS or _is_harmless(spec, named)):
            yield f"{named.name} of {named.module}"


def _is_harmless(spec: PinnedSpec, named: Code) -> bool:
    try:
        code.require_consent(replace(spec, needs_consent=True), named)
    except InvalidInput:
        return False
    return True


def _path(named: Code) -> tuple[str, str]:
    return named.module, named.name


def _parts(spec: PinnedSpec) -> dict[str, list[dict[str, Any]]]:
    if spec.driver is None:
        return {}
    return {field: spec.driver.config[field] for field in _DRIVERS.get(_path(spec.driver), ())}


def _unpacked(part: dict[str, Any]) -> PinnedSpec:
    return msgspec.convert(part["spec"], Packed).unpacked()


@contextmanager
def _readable() -> Iterator[None]:
    """A spec from an archive may hold anything where these values belong."""
    try:
        yield
    except (AttributeError, KeyError, TypeError, DatabaseError, msgspec.MsgspecError):
        raise InvalidInput(
            "archive_damaged", "The archive was altered: its driver cannot be read. Export the run again."
        ) from None
