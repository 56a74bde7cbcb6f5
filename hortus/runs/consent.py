"""A run from an archive runs no code until a person consents. This finds all the code that a spec names.

A driven run holds more of it inside its driver: the specs of its episodes, or a solve's evaluators.
"""

import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pkgutil import resolve_name
from shlex import quote
from typing import Any

import msgspec
from msgspec.structs import replace

from bus.storage.specs import bundles_of
from contracts.errors import DatabaseError, InvalidInput
from contracts.stored_spec import CodeRef, StoredSpec
from hortus.runs.driver import Driver
from hortus.runs.handle import Handle
from hortus.runs.kinds import KINDS
from hortus.spec.loaders import load_as_played
from hortus.spec.pin import inner_spec, with_driver
from workers.executor.evaluate import Evaluate
from workers.usercode import loader
from workers.usercode.isolation import is_stored


def load_driver(name: str, spec: StoredSpec) -> Driver | None:
    """The driver, for running. Only it can reach the code inside it, so consent to all that is checked here."""
    if spec.driver and spec.needs_consent:
        trusted = ", ".join(needing_consent(spec)) or "built-in code with the archive's settings"
        raise InvalidInput(
            "code_changed",
            f"{name} came from an archive, and would run {trusted}. "
            f"If you trust it, say so with `hortus resume {quote(name)} --accept-code`.",
        )
    driver: Driver | None = load_as_played(spec, spec.driver) if spec.driver else None
    return driver


def trusted_driver(run: Handle) -> Driver | None:
    """The run's driver, unless it came from an archive and has no consent yet."""
    spec = run.spec()
    return None if spec.needs_consent else load_driver(run.name, spec)


def built_in_driver(spec: StoredSpec) -> Driver | None:
    """The driver, for reading its fields, if it is one of ours. That needs no consent."""
    if spec.driver is None or not _is_built_in_driver(spec.driver):
        return None
    with _readable():
        driver: Driver = msgspec.convert(spec.driver.config, resolve_name(spec.driver.path))
    return driver


def load_with_consent(spec: StoredSpec, code: CodeRef) -> Any:
    """The loader of a command that was given --accept-code."""
    return load_as_played(replace(spec, needs_consent=False), code)


def awaits_consent(spec: StoredSpec) -> bool:
    """Whether going on would run code that nobody here has agreed to."""
    return spec.needs_consent and bool(spec.driver or needing_consent(spec))


def needing_consent(spec: StoredSpec) -> list[str]:
    """What a person who consents to this spec trusts: users' files, and other code by its name."""
    with _readable():
        return list(dict.fromkeys(text for each in all_specs(spec) for text in _needing_consent(each)))


def all_specs(spec: StoredSpec) -> list[StoredSpec]:
    """The spec, and those inside its driver."""
    found = [spec]

    def collect(inner: StoredSpec) -> StoredSpec:
        found.append(inner)
        return inner

    map_inner_specs(spec, collect)
    return found


def map_inner_specs(spec: StoredSpec, change: Callable[[StoredSpec], StoredSpec]) -> StoredSpec:
    def with_code(inner: StoredSpec) -> StoredSpec:
        changed = change(whole := inner_spec(inner, spec))
        return inner if changed == whole else changed

    if driver := built_in_driver(spec):
        with _readable():
            changed = driver.map_specs(with_code)
        return spec if changed == driver else with_driver(spec, changed)
    return spec


def _needing_consent(spec: StoredSpec) -> Iterator[str]:
    yield from (source.file for source in spec.sources.values())
    for bundle in bundles_of(spec).values():
        yield from (module.file for module in bundle.modules.values())
    for code in filter(None, (spec.driver, *spec.codes())):
        if code.refers_to(Evaluate):
            for source in msgspec.convert(code.config, Evaluate).sources.values():
                yield from (f"its stored copy of {file}" for file in source.hashes())
        elif not (
            code.module in spec.sources
            or is_stored(spec, code)
            or _is_built_in_driver(code)
            or loader.is_harmless(spec, code)
        ):
            yield f"{code.name} of {code.module}"


def _is_built_in_driver(code: CodeRef) -> bool:
    return any(code.path == kind.driver for kind in KINDS.values())


@contextmanager
def _readable() -> Iterator[None]:
    """A spec from an archive may hold anything where these values belong."""
    try:
        yield
    except (AttributeError, KeyError, TypeError, DatabaseError, msgspec.MsgspecError, zlib.error):
        raise InvalidInput(
            "archive_damaged", "The archive was altered: its driver cannot be read. Export the run again."
        ) from None
