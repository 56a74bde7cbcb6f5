"""Shows a run's progress on standard error: live on a terminal or in a notebook, and as occasional lines elsewhere."""

import sys
import time
from contextlib import closing, suppress
from typing import TYPE_CHECKING

from bus.connection.store import Store
from bus.storage.headers import Header
from bus.storage.specs import read_spec_with_code
from hortus.console.notebook import NotebookLine, is_in_notebook
from hortus.runs.options import Watcher
from hortus.text import counted, printable, spending
from workers.usercode.loader import Loader

if TYPE_CHECKING:
    from hortus.console.live_view import LiveLine, LiveView

_FIRST_LINE_S = 2


def watching(load: Loader, *, shown: bool) -> closing[Watcher]:
    return closing(Progress(load) if shown else Watcher())


class Progress(Watcher):
    def __init__(self, load: Loader) -> None:
        self._load = load
        self._live: LiveView | None = None
        self._line: LiveLine | None = None
        self._notebook = NotebookLine() if is_in_notebook() else None
        self._max_ticks: int | None = None
        self._began: float | None = None
        self._next_line_s = _FIRST_LINE_S

    def update(self, store: Store, run: Header) -> None:
        if run.driver:
            self.status(f"{run.name}: {run.decisions:,} results")
            return
        if self._began is None:
            self._began = time.monotonic()
            spec = read_spec_with_code(store, run)
            self._max_ticks = spec.max_ticks
            if sys.stderr.isatty() and not self._notebook:
                from hortus.console.live_view import LiveView

                self._live = LiveView(store, run, spec, self._load)
            elif not self._notebook:
                self.note(f"{run.name}: {counted(len(spec.agents), 'agent')}, {self._counts(run)}")
        if self._live:
            self._live.show(run, self._counts(run))
        else:
            self.status(f"{run.name}: {self._counts(run)}")

    def status(self, text: str) -> None:
        if self._notebook:
            self._notebook.show(text)
        elif not sys.stderr.isatty():
            self._print_occasionally(text)
        elif self._line:
            self._line.show(text)
        else:
            from hortus.console.live_view import LiveLine

            self._line = LiveLine(text)

    def note(self, text: str) -> None:
        with suppress(OSError):  # If the terminal has closed, we still wait for the calls in flight.
            print(printable(text), file=sys.stderr, flush=True)

    def warn(self, text: str) -> None:
        self.note(f"Warning: {text}")

    def close(self) -> None:
        if self._notebook:
            self._notebook.close()
        if self._line:
            self._line.close()
        if self._live:
            self._live.close()

    def _print_occasionally(self, text: str) -> None:
        self._began = self._began or time.monotonic()
        if time.monotonic() - self._began >= self._next_line_s:
            self._next_line_s += min(self._next_line_s, 600)  # The interval doubles, up to ten minutes.
            self.note(text)

    def _counts(self, run: Header) -> str:
        out_of = f" of {self._max_ticks:,}" if self._max_ticks else ""
        return f"tick {run.ticks:,}{out_of}, {counted(run.decisions, 'decision')}{spending(run.tokens, run.cost_usd)}"
