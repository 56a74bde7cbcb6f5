"""Three of our packages have common names, and a script's own folder comes first on `sys.path`."""

from importlib import import_module
from importlib.util import find_spec
from pathlib import Path


def refuse_clashes() -> None:
    home = Path(__file__).resolve().parent.parent
    for name in ("bus", "contracts", "workers"):
        spec = find_spec(name)
        if spec and spec.origin and Path(spec.origin).resolve().parent != home / name:
            raise ImportError(
                f"{spec.origin} hides the package `{name}`, which Hortus needs. "
                "Rename it, or move it into a package of your own."
            )
        import_module(name)  # From here on, no change to the path can hide it.
