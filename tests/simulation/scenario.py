"""What a simulation plays. Each file in `scenarios/` defines one `SCENARIO`, and is found by being there."""

import pkgutil
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from importlib import import_module

from contracts.spec import Limits, RunSpec
from hortus.spec.pin import pin


@dataclass(frozen=True)
class Scenario:
    """A small run, and all that it needs besides the workers.

    choose: gives an action and its arguments, from an Observation and a generator.
    is_steady: whether the generator depends on the Observation alone. If not, no two replies need agree.
    inputs: what a person sends, by key, at moments that the seed picks.
    patches: values to put in place meanwhile, by dotted name.
    faults, checks: the scenario's own, besides those of every scenario.
    holds: the codes of holds that may come up, besides those that the faults explain.
    attend: what a person does whenever nothing else is going on. Says whether they did anything.
    """

    spec: RunSpec
    choose: Callable
    name: str = ""
    is_steady: bool = False
    limits: Limits = field(default_factory=Limits)
    inputs: Mapping = field(default_factory=dict)
    patches: Mapping = field(default_factory=dict)
    faults: Sequence[Callable] = ()
    checks: Sequence[Callable] = ()
    holds: Sequence[str] = ()
    attend: Callable = lambda simulation: False

    @cached_property
    def pinned(self):
        return pin(self.spec, self.limits, portable=False)


def modules_of(package):
    found = pkgutil.iter_modules(import_module(package).__path__)
    return {module.name: import_module(f"{package}.{module.name}") for module in found}


def scenarios():
    modules = modules_of("tests.simulation.scenarios")
    return {name: replace(module.SCENARIO, name=name) for name, module in modules.items()}
