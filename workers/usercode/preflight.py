"""Loads a spec's code in a fresh process, as a worker will: `python -P -m workers.usercode.preflight`.

It reads the spec on standard input, and prints the error as JSON if there is one.
"""

import os
import sys

import msgspec

from contracts.errors import HortusError, InvalidInput
from contracts.stored_spec import StoredSpec
from contracts.tools import as_tool
from workers.usercode.isolation import PinnedLoader, is_stored
from workers.usercode.origins import where
from workers.usercode.stored_code import imports_of


def check(spec: StoredSpec) -> None:
    load = PinnedLoader()
    for code in (spec.world, *spec.policies, *(profile.prompt for profile in spec.profiles)):
        if code and is_stored(spec, code):
            load(spec, code)
    for name, tool in spec.outside.items():
        if is_stored(spec, tool.code):
            with imports_of(loaded := load(spec, tool.code)):
                parameters = as_tool(loaded, tool.terms).schema.parameters
            if msgspec.json.decode(msgspec.json.encode(parameters)) != spec.schemas[name].parameters:
                raise InvalidInput(
                    "code_differs",
                    f"Workers would give the tool {name} other parameters, because its annotations use values "
                    "that have changed or are local. Define it at the top level, after those values.",
                )


if __name__ == "__main__":
    given = msgspec.json.decode(sys.stdin.buffer.read(), type=StoredSpec)
    with os.fdopen(os.dup(1), "wb") as answer:
        os.dup2(2, 1)  # What the user's code prints is not part of the answer.
        try:
            check(given)
        except HortusError as error:
            answer.write(msgspec.json.encode((error.code, error.message)))
        except BaseException as error:
            answer.write(
                msgspec.json.encode(("unloadable", f"Workers cannot load this code. {where(error)}"))
            )
    os._exit(0)
