"""Resuming a run for a user: work out what the options change, and have the run's backend serve it.

`bus/resume.py` explains how a run then finds its place.
"""

from collections.abc import Sequence

from msgspec import UNSET
from msgspec.structs import replace

from bus.commit import commit
from bus.queue import members
from bus.resume import can_resume, resume_in_pool
from bus.storage.specs import read_spec, replace_spec
from contracts.status import ENDED
from contracts.stored_spec import StoredSpec
from hortus.runs.artifacts import descendants
from hortus.runs.consent import load_driver
from hortus.runs.driver import Driver, only_limits
from hortus.runs.handle import Handle
from hortus.runs.options import ResumeOptions
from hortus.runs.reply_cache import with_cache
from hortus.spec.compare import code_differences
from hortus.spec.loaders import edited_files
from hortus.spec.pin import check_models, inner_spec, repin, with_driver
from hortus.spec.validate import checked_limits
from workers.loop.failures import failed
from workers.supervisor import is_served
from workers.usercode.isolation import code_changed


def resume_run(handle: Handle, options: ResumeOptions) -> None:
    run, stored, spec = handle.header(), handle.spec(), options.spec
    trusted = replace(stored, needs_consent=False) if options.accept_code else stored
    driver = load_driver(run.name, trusted)
    limits = checked_limits(options.limits) if options.limits else run.limits
    if driver:
        if options.settings or options.accept_code or options.cache is not None:
            spec = _changed(driver, trusted, handle, options)
    elif options.settings:
        raise only_limits(run.name, options.settings)
    elif run.status in ENDED:
        if trusted != stored:  # The consent is kept, for replays and forks.
            replace_spec(handle.store, run, trusted)
        return
    elif options.accept_code and spec is None:
        spec = repin(stored, limits)
        if (
            stored.needs_consent
            and stored.bundle
            and not any((*_edited([stored]), *code_differences(stored, spec)))
        ):
            spec = trusted  # Pinned again, the same code may get another hash, and so lose its snapshots.
    if spec is not None:
        spec = replace(spec, past=stored.past, cache=stored.cache)
    if options.cache is not None and not driver:
        spec = with_cache(spec or stored, options.cache)
    check_models(stored, limits)
    changes = options.but(
        spec=spec if spec != stored else None, limits=limits if limits != run.limits else None
    )
    has_chosen = options.accept_code or options.stored_code or handle.stored_code
    if not has_chosen and can_resume(run, changes.spec):
        specs = _still_to_play(driver, stored, handle) if driver else [stored]
        if hold_or_warn(handle, *_edited(specs), changes):
            return
    handle.backend.resume(run.uid, changes)


def _still_to_play(driver: Driver, spec: StoredSpec, handle: Handle) -> list[StoredSpec]:
    """The driven run's own spec and those inside it, but for those of episodes that are over."""
    found = [replace(spec, bundles={spec.code: spec.bundle} if spec.code else UNSET)]

    def collect(inner: StoredSpec) -> StoredSpec:
        found.append(inner_spec(inner, spec))
        return inner

    driver.with_new_code(collect, handle)
    return found


def _changed(driver: Driver, spec: StoredSpec, handle: Handle, options: ResumeOptions) -> StoredSpec:
    run, driver = handle.header(), driver.with_settings(options.settings, handle)
    if options.cache is not None:
        with_cache(spec, options.cache)  # This refuses a run that is too old for it.
        driver = driver.with_cache(options.cache)
    if options.accept_code:
        driver = driver.with_new_code(lambda inner: repin(inner_spec(inner, spec), run.limits), handle)
        consent_to_descendants(handle)
    return with_driver(spec, driver)


def consent_to_descendants(handle: Handle) -> None:
    """They came in the same archive. An episode that has not ended gets its spec anew when it goes on."""
    for run in descendants(handle.store, handle.header()) if handle.spec().needs_consent else ():
        spec = read_spec(handle.store, run.uid, run.generation)
        if run.status in ENDED and spec.needs_consent:
            replace_spec(handle.store, run, replace(spec, needs_consent=False))


def _edited(specs: Sequence[StoredSpec]) -> tuple[list[str], list[str]]:
    """The edited files that define a part of a spec, and the edited helpers."""
    pinned, helpers = set[str](), set[str]()
    for each in specs:
        for name, file in edited_files(each).items():
            (pinned if name in each.sources else helpers).add(file)
    return sorted(pinned), sorted(helpers - pinned)


def hold_or_warn(
    handle: Handle, pinned: Sequence[str], others: Sequence[str], options: ResumeOptions
) -> bool:
    """Hold the run if what defines its spec has changed, and warn of other changes. Returns whether it is held."""
    run, store = handle.header(), handle.store
    if pinned and not (run.status == "running" and is_served(run, members.alive(store))):
        # No pool serves it meanwhile. This stores the new limits, and releases the holds of the last stop.
        if resume_in_pool(store, run, "", spec=options.spec, limits=options.limits):
            commit(store, run.uid, failed(run, code_changed(pinned)))
        return True
    if changed := [*pinned, *others]:
        options.watcher.warn(
            f"{', '.join(changed)} has changed since {run.name} began. The run keeps what it stored. To go on with "
            "the change, resume it with --accept-code, or accept_code=True."
        )
    return False
