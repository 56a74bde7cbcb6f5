"""Making sure that a user's file does not hide `bus`, `contracts` or `workers`, which are common names."""

import sys
import time
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

IMPORTED_AT = time.time()  # A file that changes after this may no longer be what this process imported.


def refuse_clashes() -> None:
    home = Path(__file__).resolve().parent.parent
    # While `python -m` looks for its module, the module's name is only in the original arguments.
    is_module = sys.argv[:1] == ["-m"] and sys.orig_argv[-len(sys.argv)].removeprefix("-m") == "hortus"
    if is_module and not sys.flags.safe_path and Path(sys.path[0]).resolve() != home:
        del sys.path[0]  # As for the command `hortus`, the working directory is not searched.
    for name in ("bus", "contracts", "workers"):
        spec = find_spec(name)
        if spec and spec.origin and Path(spec.origin).resolve().parent != home / name:
            message = (
                f"{spec.origin} hides the package `{name}`, which Hortus needs. "
                "Rename it, or move it into a package of your own."
            )
            if is_module or (sys.argv and Path(sys.argv[0]).name == "hortus"):
                print(f"Error: {message}", file=sys.stderr)
                raise SystemExit(2)
            raise ImportError(message)
        import_module(name)  # From here on, no change to the path can hide it.
