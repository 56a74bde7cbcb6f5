"""A process that a test started, and what it printed."""

import json
import shlex
import subprocess

from tests.support.waiting import DEADLINE_S, wait_until


class Result:
    """What a command printed and how it ended. A subclass gives `words`, `stdout`, `stderr` and `code`."""

    def __repr__(self):
        line = shlex.join(map(str, self.words))
        return f"$ {line}\n{self.stdout[-3000:]}{self.stderr[-3000:]}[exit code {self.code}]"

    @property
    def json(self):
        """Standard output, which must be one JSON document."""
        return json.loads(self.stdout)

    def wait(self, code=None):
        """If an exit code is given, insist on it."""
        assert code in (None, self.code), f"Expected the exit code {code}:\n{self!r}"
        return self


class Command(Result):
    """Its output goes to files, so it never blocks on a pipe and can be read while it runs."""

    def __init__(self, words, *, cwd, env, stem, **streams):
        self._stdout, self._stderr = stem.with_suffix(".out"), stem.with_suffix(".err")
        with self._stdout.open("wb") as stdout, self._stderr.open("wb") as stderr:
            streams = {"stdin": subprocess.DEVNULL, "stdout": stdout, "stderr": stderr} | streams
            self.process = subprocess.Popen(words, cwd=cwd, env=env, start_new_session=True, **streams)
        self.words, self.pid = words, self.process.pid

    @property
    def code(self):
        """The exit code, or None while it runs."""
        return self.process.poll()

    @property
    def stdout(self):
        return self._stdout.read_text(errors="replace")

    @property
    def stderr(self):
        return self._stderr.read_text(errors="replace")

    def signal(self, number):
        self.process.send_signal(number)

    def wait(self, code=None):
        """Wait for its end and, if one is given, insist on that exit code."""
        try:
            self.process.wait(DEADLINE_S)
        except subprocess.TimeoutExpired:
            raise AssertionError(f"It does not end:\n{self!r}") from None
        return super().wait(code)

    def wait_to_say(self, text):
        wait_until(lambda: self.code is not None or text in self.stdout + self.stderr, f"it says {text!r}")
        assert text in self.stdout + self.stderr, f"It ended without saying {text!r}:\n{self!r}"
