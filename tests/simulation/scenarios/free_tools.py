"""The same tools in free mode, where the others go on while one agent's call is held."""

from dataclasses import replace

import msgspec

from tests.simulation.scenarios import tools

SCENARIO = replace(tools.SCENARIO, spec=msgspec.structs.replace(tools.SCENARIO.spec, mode="free"))
