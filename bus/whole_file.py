"""Writing a file so that it appears whole or not at all."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from contracts.errors import InvalidInput


@contextmanager
def whole_file(path: Path, *, make_folder: bool = False) -> Iterator[BinaryIO]:
    """Gives a draft, which takes the place of `path` only if the block ends without an error."""
    try:
        target = Path(os.path.realpath(path))
        if target.exists() and not target.is_file():  # Such as a device, which the rename would replace.
            raise OSError(0, "It is no ordinary file")
        if make_folder:
            target.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=target.parent, prefix=".hortus-") as folder:
            with (draft := Path(folder, "draft")).open("w+b") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            draft.replace(target)
    except OSError as error:
        raise InvalidInput(
            "cannot_write", f"Cannot write {path}: {error.strerror}. Choose another place."
        ) from None
