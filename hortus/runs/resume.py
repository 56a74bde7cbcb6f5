"""Resuming a run for a user: work out what the options change, and have the run's backend serve it.

`bus/resume.py` explains how a run then finds its place.
"""

from msgspec.structs import replace

from bus.storage.specs import replace_spec
from contracts.status import ENDED
from hortus.runs.consent import load_driver
from hortus.runs.driver import only_limits
from hortus.runs.handle import Handle
from hortus.runs.options import ResumeOptions
from hortus.spec.pin import check_models, repin, with_driver
from hortus.spec.validate import checked_limits


def resume_run(handle: Handle, options: ResumeOptions) -> None:
    run, stored, spec = handle.header(), handle.spec(), options.spec
    trusted = replace(stored, needs_consent=False) if options.accept_code else stored
    driver = load_driver(run.name, trusted)
    limits = checked_limits(options.limits) if options.limits else run.limits
    if driver:
        if options.settings or options.accept_code:
            driver = driver.with_settings(options.settings, handle)
            if options.accept_code:
                driver = driver.map_specs(lambda inner: repin(inner, run.limits))
            spec = with_driver(trusted, driver)
    elif options.settings:
        raise only_limits(run.name, options.settings)
    elif run.status in ENDED:
        if trusted != stored:  # The consent is kept, for replays and forks.
            replace_spec(handle.store, run, trusted)
        return
    elif options.accept_code and spec is None:
        spec = repin(stored, limits)
    if spec is not None:
        spec = replace(spec, past=stored.past)
    check_models(stored, limits)
    changes = options.but(
        spec=spec if spec != stored else None, limits=limits if limits != run.limits else None
    )
    handle.backend.resume(run.uid, changes)
