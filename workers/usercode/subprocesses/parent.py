"""The worker's side of a child process: it starts the child, sends it requests, and explains its failures."""

import re
import signal
import socket
import subprocess
import sys
import tempfile
import weakref
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from typing import Any

import msgspec

from contracts.encoding import encode
from contracts.errors import InvalidInput
from contracts.evaluators import Arguments, StoredSource

START_TIMEOUT_S = 60

_COMMAND = (sys.executable, "-P", "-u", "-m", "workers.usercode.subprocesses")
_STACK_DUMP_S = 2
_FRAME = re.compile(r'File "(.*)", line (\d+)')
_MOST_NUMBERS_SHOWN = 50


class EvaluatorFailed(InvalidInput):
    """The user's code gave no usable result."""


class Signature(msgspec.Struct):
    required: list[str]
    optional: list[str] = []
    required_keywords: list[str] = []
    takes_none: bool = False
    takes_float: bool = False
    is_lazy: bool = False
    doc: str = ""


class Survey(msgspec.Struct):
    """What a file defines once imported: its callables, the user's modules, and the lengths of its arrays."""

    callables: dict[str, Signature]
    modules: list[str]
    lengths: list[int]
    warnings: list[str]


class Keep(msgspec.Struct):
    """Which of the files that a call writes are copied, and to which folder."""

    patterns: Sequence[str]
    folder: str


class _Failure(msgspec.Struct):
    code: str
    what: str
    why: str = ""
    place: str = ""


class _Reply(msgspec.Struct):
    result: Any = None
    failure: _Failure | None = None
    ended: int | None = None


_REPLIES = msgspec.json.Decoder(_Reply)


class Child:
    """A process that has imported one source. It ends with `close`, with this object, or with this process."""

    def __init__(self, source: StoredSource, *, import_timeout_s: float, quiet: bool = False) -> None:
        self._source = source
        resources = ExitStack()
        self._end = weakref.finalize(self, resources.close)
        self._stacks = resources.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        self._channel, theirs = map(resources.enter_context, socket.socketpair())
        self._replies = resources.enter_context(self._channel.makefile("rb"))
        with theirs:
            descriptors = theirs.fileno(), self._stacks.fileno()
            output = subprocess.DEVNULL if quiet else None
            self._supervisor = resources.enter_context(
                subprocess.Popen(
                    [*_COMMAND, *map(str, descriptors)],
                    bufsize=0,
                    stdin=subprocess.PIPE,
                    stdout=output,
                    stderr=output,
                    pass_fds=descriptors,
                    start_new_session=True,
                )
            )
        failure = self._ask("prepare", START_TIMEOUT_S, source=source).failure
        if failure := failure or self._ask("load", import_timeout_s).failure:
            self.close()
            raise self._error("import_failed", failure, f"The import of the file {failure.what}")

    @property
    def is_alive(self) -> bool:
        return self._supervisor.poll() is None

    def close(self) -> None:
        self._end()

    def call(
        self,
        function: str,
        arguments: Arguments,
        x: Sequence[float] | Mapping[str, Any],
        timeout_s: float,
        *,
        allows_gaps: bool = False,
        keep: Keep | None = None,
    ) -> dict[str, Any]:
        """`x` and `allows_gaps` are as for `standalone.call`."""
        request = {"function": function, "arguments": arguments, "x": x}
        reply = self._ask("call", timeout_s, **request, allows_gaps=allows_gaps, keep=keep)
        if failure := reply.failure:
            raise self._error(failure.code, failure, f"{function} {failure.what} at x = {_shown(x)}")
        result: dict[str, Any] = reply.result
        return result

    def survey(self, names: Sequence[str]) -> Survey:
        reply = self._ask("survey", START_TIMEOUT_S, names=names)
        if failure := reply.failure:
            raise self._error("import_failed", failure, f"Listing the functions {failure.what}")
        return msgspec.convert(reply.result, Survey)

    def _ask(self, action: str, timeout_s: float, /, **request: object) -> _Reply:
        try:
            self._channel.settimeout(timeout_s)
            self._channel.sendall(encode((action, request)) + b"\n")
            reply = _REPLIES.decode(self._replies.readline())
        except TimeoutError:
            self._interrupt()
            why = "look for an endless loop, or allow it longer with --timeout."
            return self._lost(_Failure("evaluator_timeout", f"timed out after {timeout_s:g} s", why))
        except (OSError, msgspec.DecodeError):
            return self._lost(_Failure("evaluator_crashed", "lost its process"))
        if reply.ended is None:
            return reply
        if reply.ended >= 0:
            return self._lost(_Failure("evaluator_exited", f"made its process exit with code {reply.ended}"))
        name = {number.value: number.name for number in signal.Signals}.get(-reply.ended, "a signal")
        return self._lost(_Failure("evaluator_crashed", f"crashed with {name}"))

    def _interrupt(self) -> None:
        assert self._supervisor.stdin is not None
        with suppress(OSError, subprocess.TimeoutExpired):
            self._supervisor.stdin.write(b"?")
            self._supervisor.wait(_STACK_DUMP_S)

    def _lost(self, failure: _Failure) -> _Reply:
        """Closes a child that has crashed or hung, and finds the user's line in faulthandler's stack dump."""
        self._stacks.seek(0)
        frames = _FRAME.findall(self._stacks.read().decode(errors="replace"))
        self.close()
        paths = {path.encode("ascii", "backslashreplace").decode(): path for path in self._source.hashes()}
        failure.place = next((f"{paths[file]}, line {line}" for file, line in frames if file in paths), "")
        return _Reply(failure=failure)

    def _error(self, code: str, failure: _Failure, event: str) -> EvaluatorFailed:
        ending = f": {failure.why}" if failure.why else "."
        return EvaluatorFailed(code, f"{failure.place or self._source.path}: {event}{ending}")


def _shown(x: Sequence[float] | Mapping[str, Any]) -> str:
    if isinstance(x, Mapping):
        return f"({', '.join(f'{name}={value!r}' for name, value in x.items())})"
    more = f" and {len(x) - _MOST_NUMBERS_SHOWN} more" if len(x) > _MOST_NUMBERS_SHOWN else ""
    return f"{list(x[:_MOST_NUMBERS_SHOWN])}{more}"
