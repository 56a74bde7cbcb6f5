"""The same turns of several steps, with no ticks to wait for."""

from dataclasses import replace

import msgspec

from tests.simulation.scenarios.steps import SCENARIO as STEPS

SCENARIO = replace(STEPS, spec=msgspec.structs.replace(STEPS.spec, mode="free"))
