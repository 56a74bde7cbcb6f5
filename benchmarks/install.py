"""The peers and their servers, at pinned versions, in a cache outside the checkout."""

import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from benchmarks.errors import BenchmarkError

# Every peer gets uvloop, which FastStream's own command line would pick.
EVENT_LOOP = "uvloop==0.24.0"
AIOHTTP = "aiohttp==3.14.5"
OPENAI_SDK = ["openai[aiohttp]==3.76.1", AIOHTTP]
PYDANTIC_AI = ["pydantic-ai-slim[openai]==2.84.0", "pydantic==2.14.4", *OPENAI_SDK]
LIBRARIES = {
    "aiohttp": [AIOHTTP, "msgspec==0.23.0"],
    "dbos": ["dbos==3.9.0", "sqlalchemy==2.1.10", "psycopg[binary]==3.3.11", *PYDANTIC_AI],
    "faststream": ["faststream[redis]==0.7.8", "redis==8.2.1", "hiredis==3.5.0", "pydantic==2.14.4"],
    "langgraph": ["langgraph==1.3.6", "langgraph-checkpoint-sqlite==3.1.2", "aiosqlite==0.22.1", *OPENAI_SDK],
    "optuna": ["optuna==5.1.0"],
    "pydantic_ai": PYDANTIC_AI,
    "temporal": ["temporalio==1.38.0", "protobuf==7.37.1", *OPENAI_SDK],
}
SERVERS = {"postgres": "postgresql=18.6", "temporal": "temporalio-cli=1.7.0"}


def library(cache: Path, name: str) -> Path:
    """The Python of a virtual environment that holds one peer, and nothing of the others."""
    home, packages = cache / "libraries" / name, [EVENT_LOOP, *LIBRARIES[name]]
    python = home / "bin/python"
    if not _holds(home, packages):
        with _installing(home, packages):
            _call(sys.executable, "-m", "venv", home)
            _call(python, "-m", "pip", "install", "--quiet", *packages)
    return python


def server(cache: Path, name: str) -> Path:
    """The folder with one server's programs."""
    home, packages = cache / "servers" / name, [SERVERS[name]]
    if not _holds(home, packages):
        conda = next(filter(shutil.which, ("micromamba", "mamba", "conda")), None)
        if conda is None:
            raise BenchmarkError(
                f"The {name} server comes from conda-forge, which needs micromamba, mamba or conda on PATH. "
                "Install one, or leave this peer out with --only."
            )
        with _installing(home, packages):
            _call(conda, "create", "-qy", "-p", home, "--override-channels", "-c", "conda-forge", *packages)
    return home / "bin"


def _holds(home: Path, packages: list[str]) -> bool:
    receipt = home / "receipt"
    return receipt.exists() and receipt.read_text().split() == packages


@contextmanager
def _installing(home: Path, packages: list[str]) -> Iterator[None]:
    """Start from nothing and write the receipt last, so that an interrupted install is done again."""
    print(f"Installing {' '.join(packages)} into {home}", file=sys.stderr)
    shutil.rmtree(home, ignore_errors=True)
    yield
    (home / "receipt").write_text("\n".join(packages))


def _call(*command: str | Path) -> None:
    if subprocess.run(command, stdout=sys.stderr).returncode:
        raise BenchmarkError(f"This failed, for the reason above: {' '.join(map(str, command))}")
