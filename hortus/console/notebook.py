"""One line of progress in a notebook, which is rewritten in place."""

import sys
import time
from importlib import import_module
from typing import Any

from hortus.text import printable

_REDRAW_S = 0.25


def is_in_notebook() -> bool:
    ipython = sys.modules.get("IPython")
    return ipython is not None and hasattr(ipython.get_ipython(), "kernel")


class NotebookLine:
    def __init__(self) -> None:
        self._display: Any = None
        self._text = self._shown = ""
        self._next_draw = 0.0

    def show(self, text: str) -> None:
        self._text = text
        if time.monotonic() >= self._next_draw:
            self._draw()

    def close(self) -> None:
        self._draw()

    def _draw(self) -> None:
        if self._text == self._shown:
            return
        self._shown, self._next_draw = self._text, time.monotonic() + _REDRAW_S
        data = {"text/plain": printable(self._text)}
        if self._display:
            self._display.update(data, raw=True)
        else:
            self._display = import_module("IPython.display").display(data, raw=True, display_id=True)
