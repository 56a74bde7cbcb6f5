"""Registers a file's functions in two steps, inspect and confirm, so that the user can choose in between."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
from msgspec import UNSET

from contracts.errors import InvalidInput
from contracts.evaluators import (
    MAX_SOURCE_BYTES,
    Evaluator,
    Inspect,
    Inspection,
    Register,
    Remark,
    StoredSource,
    too_large,
)
from hortus.optimize.foundry.temporary_runs import checked_timeout, temporary_spec
from hortus.optimize.foundry.wrappers import project
from hortus.runs.driver import DriverContext, Request
from hortus.runs.options import ResumeOptions
from hortus.runs.server import Server

_IMPORT_TIMEOUT_S = 30


class Registration(NamedTuple):
    registered: list[Evaluator]
    skipped: list[Remark]
    warnings: list[Remark]


class Registrar:
    """Sends requests to a registrar worker."""

    def __init__(self, context: DriverContext) -> None:
        self._context, self._numbers = context, count()

    def inspect(
        self,
        file: str | Path,
        only: Sequence[str] = (),
        probe: bool = True,
        timeout_s: float | None = None,
        source: StoredSource | None = None,
        at: Sequence[float] = (),
    ) -> Inspection:
        """Imports the file, or else `source`, and suggests at least one evaluator. Nothing is stored."""
        asked = Inspect(
            path=source.path if source else str(checked_file(file)),
            source=source or UNSET,
            working_dir=str(Path.cwd()),
            only=tuple(only),
            probe=probe,
            at=tuple(at) or UNSET,
            timeout_s=checked_timeout(_IMPORT_TIMEOUT_S if timeout_s is None else timeout_s),
        )
        inspection = msgspec.convert(self._ask("inspect", asked), Inspection)
        if not inspection.candidates:
            reasons = "".join(f"\n  {each.function}: {each.reason}" for each in inspection.skipped)
            raise InvalidInput(
                "no_functions",
                f"{file} has no function to register. Define one at its top level, as in `def cost(x):`.{reasons}",
            )
        return inspection

    def confirm(self, inspection: Inspection, chosen: Sequence[Evaluator] | None = None) -> Registration:
        """Registers `chosen`, or else all the candidates. A chosen one may have a new id, purpose or dimension.

        The file is stored as it was when inspected. An edited id replaces any evaluator that already has it.
        """
        chosen = inspection.candidates if chosen is None else chosen
        suggested = {each.function: each.evaluator_id for each in inspection.candidates}
        edited = (each.evaluator_id for each in chosen if each.evaluator_id != suggested.get(each.function))
        asked = Register(source=inspection.source, evaluators=tuple(chosen), chosen_ids=tuple(edited))
        registered = msgspec.convert(self._ask("register", asked), list[Evaluator]) if chosen else []
        if registered and (warning := project(self._context.store)):
            self._context.watcher.warn(warning)
        names = {each.function for each in registered}
        declined = [Remark(name, "It was not chosen.") for name in suggested if name not in names]
        warnings = [each for each in inspection.warnings if each.function in names]
        return Registration(registered, [*inspection.skipped, *declined], warnings)

    def _ask(self, action: str, asked: Inspect | Register) -> Any:
        request = Request(f"{action}.{next(self._numbers)}", action, msgspec.to_builtins(asked), "registrar")
        (result,) = self._context.call([request])
        if result.status != "ok":
            raise InvalidInput(result.code or result.status, result.detail)
        return result.value


@contextmanager
def registrar(server: Server, options: ResumeOptions) -> Iterator[Registrar]:
    with server.temporary_run(temporary_spec(), ["registrar"], options) as context:
        yield Registrar(context)


def checked_file(file: str | Path) -> Path:
    """Returns the file's absolute path, after making the checks that need no worker."""
    try:
        path = Path(file).expanduser().resolve(strict=True)
        f"{path}{Path.cwd()}".encode()
    except UnicodeError:
        raise InvalidInput(
            "unreadable_file", f"The path of {file!r} is not valid UTF-8. Rename it."
        ) from None
    except (OSError, RuntimeError) as error:
        cause = getattr(error, "strerror", error)
        raise InvalidInput("unreadable_file", f"{file} cannot be read: {cause}. Check the path.") from None
    if not path.is_file() or path.suffix == ".ipynb":
        raise InvalidInput(
            "unreadable_file", f"{file} is not a Python file. Name a .py file with your functions."
        )
    if path.stat().st_size > MAX_SOURCE_BYTES:
        raise too_large(str(file))
    return path
