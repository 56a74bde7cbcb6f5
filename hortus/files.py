"""Naming and writing the files that runs leave in the data directory."""

import os
import re
import secrets
from hashlib import sha256
from pathlib import Path

from contracts.errors import InvalidInput


def file_name(run: str) -> str:
    """A run's name as a safe file name. The hash tells apart names that differ in case or punctuation."""
    label = re.sub(r"[^A-Za-z0-9_]+", "-", run).strip("-")[:40] or "run"
    return f"{label}-{sha256(run.encode(errors='replace')).hexdigest()[:8]}"


def write_whole(file: Path, data: bytes) -> None:
    """Whoever reads `file`, even after a crash, finds all of the old bytes or all of the new."""
    draft = file.with_name(f".{secrets.token_hex(8)}.part")
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        try:
            with draft.open("wb") as stream:
                stream.write(data)
                stream.flush()
                os.fsync(stream.fileno())
            draft.replace(file)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise InvalidInput(
            "cannot_write", f"{file} cannot be written: {error.strerror}. Mend that, and try again."
        ) from None
