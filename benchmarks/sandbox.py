"""One trial's empty folder and its processes, none of which outlives it."""

import argparse
import os
import resource
import secrets
import signal
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from benchmarks.errors import BenchmarkError

CHECKOUT = Path(__file__).resolve().parent.parent
DEADLINE_S = 120
OPEN_FILES = 8192  # Each agent has a connection to the model, and the usual limit is 1,024 or less.
OVERRIDES = {
    "PYTHONPATH": str(CHECKOUT),
    "PYTHONDONTWRITEBYTECODE": "",  # Or else each start compiles every module again.
    "OPENAI_API_KEY": secrets.token_hex(),  # The mock takes any key, and must not get the user's own.
    # No peer reports home.
    "DO_NOT_TRACK": "1",
    "LANGCHAIN_TRACING_V2": "false",
    "LANGSMITH_TRACING": "false",
    "OTEL_SDK_DISABLED": "true",
    "TEMPORAL_VERSION_CHECK_DISABLED": "1",
    "no_proxy": "127.0.0.1",
}


class Sandbox:
    def __init__(self, folder: Path, cleanup: ExitStack) -> None:
        self.folder = folder
        self.cleanup = cleanup
        self.processes: list[subprocess.Popen] = []
        self.log = folder / "output.log"
        # A user's own settings could lead a trial to a real store.
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("HORTUS_")}
        self.environment = inherited | OVERRIDES

    def start(self, *command: str | Path, stop: int = signal.SIGKILL, **options: Any) -> subprocess.Popen:
        with self.log.open("a") as log:
            process = subprocess.Popen(
                command,
                cwd=self.folder,
                env=self.environment,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                process_group=0,
                **options,
            )
        self.processes.append(process)
        self.cleanup.callback(_stop, process, stop)
        return process

    def call(self, *command: str | Path, **options: Any) -> None:
        process = self.start(*command, **options)
        self.wait_for(lambda: process.poll() == 0)
        self.processes.remove(process)

    def wait_for(self, condition: Callable[[], object]) -> None:
        """Fails as soon as any process has exited, since the others would wait for it in vain."""
        deadline = time.monotonic() + DEADLINE_S
        while not condition():
            for process in self.processes:
                if process.poll() is not None and not condition():
                    raise self.failure(f"{process.args[0]} exited with code {process.returncode}")
            if time.monotonic() > deadline:
                raise self.failure(f"It took more than {DEADLINE_S} s")
            time.sleep(0.05)

    def failure(self, what: str) -> BenchmarkError:
        ending = self.log.read_text(errors="replace").splitlines()[-25:]
        return BenchmarkError("\n    ".join([f"{what}. The trial's output ends:", *ending]))


def add_cache_option(parser: argparse.ArgumentParser) -> None:
    user_cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    parser.add_argument(
        "--cache",
        type=lambda text: Path(text).resolve(),
        default=os.environ.get("HORTUS_BENCHMARK_CACHE") or str(user_cache / "hortus-benchmarks"),
        help="holds the peers and the trials' stores, on a real disk (HORTUS_BENCHMARK_CACHE; %(default)s)",
    )


def allow_open_files() -> None:
    """Raise this process's limit, which the trials' processes inherit."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = OPEN_FILES if hard == resource.RLIM_INFINITY else min(OPEN_FILES, hard)
    if soft != resource.RLIM_INFINITY and soft < wanted:
        resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))


@contextmanager
def open_sandbox(cache: Path) -> Iterator[Sandbox]:
    """The folder is in the cache because the temporary one may be in memory, where fsync is free."""
    cache.mkdir(parents=True, exist_ok=True)
    with (
        TemporaryDirectory(prefix="trial-", dir=cache, ignore_cleanup_errors=True) as folder,
        ExitStack() as cleanup,
    ):
        yield Sandbox(Path(folder), cleanup)


def _stop(process: subprocess.Popen, stop: int) -> None:
    with suppress(ProcessLookupError, PermissionError):  # macOS gives the second for a group of zombies.
        os.killpg(process.pid, stop)
    process.wait()
