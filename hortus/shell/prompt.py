"""Reads the shell's input: with history and completion on a terminal, and as plain lines from a pipe."""

import sys
from collections.abc import Callable, Iterator
from contextlib import closing, suppress

from prompt_toolkit import PromptSession
from prompt_toolkit.completion import CompleteEvent, Completer, Completion, PathCompleter, WordCompleter
from prompt_toolkit.document import Document
from prompt_toolkit.history import FileHistory

from bus.connection.embedded import unwritable
from bus.connection.location import Location
from contracts.errors import HortusError
from hortus.console.output import ask
from hortus.optimize import foundry
from hortus.shell.commands import HELP

PROMPT = "hortus> "


class _Completer(Completer):
    def __init__(self, location: Location) -> None:
        self.evaluator_ids: list[str] = []
        self._location = location

    def refresh(self) -> None:
        if not self._location.is_unused:
            with suppress(HortusError), closing(self._location.open()) as store:
                self.evaluator_ids = [each.evaluator_id for each in foundry.evaluators(store)]

    def get_completions(self, document: Document, complete_event: CompleteEvent) -> Iterator[Completion]:
        command, space, rest = document.text_before_cursor.partition(" ")
        completer: Completer = WordCompleter(self.evaluator_ids)
        if command.startswith("/") and not space:
            completer = WordCompleter([f"/{name}" for name in HELP], WORD=True)
        elif command.startswith("/register") or command == "/solve":
            completer, document = PathCompleter(expanduser=True), Document(rest)
        yield from completer.get_completions(document, complete_event)


def line_reader(location: Location) -> Callable[[], str]:
    """Returns a function that reads one line, and raises EOFError at the end of the input."""
    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        return lambda: ask(PROMPT)
    history = location.data_dir / "shell_history"
    try:
        location.data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
        history.touch(mode=0o600)
    except OSError as error:
        raise unwritable(location.data_dir, error) from None
    completer = _Completer(location)
    session = PromptSession[str](
        PROMPT, history=FileHistory(history), completer=completer, complete_while_typing=False
    )

    def read() -> str:
        completer.refresh()
        return session.prompt()

    return read
