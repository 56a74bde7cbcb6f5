"""The live view."""

import os
import pty
import re
import signal
import termios
import threading
from contextlib import suppress

import pytest

from tests.support.gardens import HALFWAY, TICKS
from tests.support.waiting import wait_until

HIDE_CURSOR, SHOW_CURSOR = "\x1b[?25l", "\x1b[?25h"


class Terminal:
    """`options` put a command's standard error on it."""

    def __init__(self):
        self._screen, self.device = pty.openpty()
        termios.tcsetwinsize(self.device, (40, 100))
        self.options = {"stderr": self.device, "env": {"TERM": "xterm-256color"}}
        self._received = b""
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    @property
    def raw(self):
        return self._received.decode(errors="replace")

    @property
    def text(self):
        return re.sub(r"\x1b\[[0-9;?]*[A-Za-z]", "", self.raw)

    def wait_to_show(self, text):
        wait_until(lambda: text in self.text, f"the terminal shows {text!r}")

    def close(self):
        os.close(self.device)

    def _read(self):
        with suppress(OSError), os.fdopen(self._screen, "rb", buffering=0) as screen:
            while data := screen.read(1 << 16):
                self._received += data


@pytest.fixture
def terminal():
    terminal = Terminal()
    yield terminal
    terminal.close()


def test_the_garden_moves_on_a_terminal_and_json_stays_clean(garden, terminal):
    play = garden.start_and_hold(**terminal.options)
    terminal.wait_to_show(f"tick {HALFWAY} of {TICKS}")
    garden.assert_ends_calmly(play)
    terminal.wait_to_show(f"tick {TICKS} of {TICKS}")

    pictures = {picture for picture in re.split(r"demo .*decisions", terminal.text) if "#" in picture}
    assert len(pictures) >= 3
    wait_until(
        lambda: terminal.raw.rfind(SHOW_CURSOR) > terminal.raw.rfind(HIDE_CURSOR), "the cursor is back"
    )


def test_ctrl_c_gives_the_cursor_back_and_says_how_to_go_on(garden, policy, terminal):
    play = garden.start_and_hold(**terminal.options)
    terminal.wait_to_show(f"tick {HALFWAY} of {TICKS}")
    play.signal(signal.SIGINT)
    terminal.wait_to_show("Waiting for the calls in flight")
    policy.release()

    play.wait(130)
    terminal.wait_to_show("hortus resume demo")
    assert terminal.raw.rfind(SHOW_CURSOR) > terminal.raw.rfind(HIDE_CURSOR)
