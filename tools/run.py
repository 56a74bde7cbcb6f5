#!/usr/bin/env python3
"""`hortus` for a checkout: ./tools/run.py play navigation. Sets the checkout up if it has to."""

import os
import sys
from importlib.util import find_spec
from pathlib import Path

TOOLS = Path(__file__).resolve().parent


def run() -> None:
    # Python puts this folder first on the path, where a verb's file could hide a module of its name.
    sys.path[:] = [entry for entry in sys.path if Path(entry) != TOOLS]
    if find_spec("hortus") and find_spec("click"):  # A checkout on PYTHONPATH has only the first.
        from hortus.cli import main

        main(prog_name="hortus")
    else:
        setup = TOOLS.parent / "scripts" / "setup-and-run"
        os.execv(setup, [str(setup), "hortus", *sys.argv[1:]])


if __name__ == "__main__":
    run()
