"""Where segments lie: in a folder, or in a bucket of an S3-compatible store. No file is ever changed."""

import os
import shutil
from collections.abc import Hashable, Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Protocol
from urllib.parse import parse_qsl, unquote, urlsplit

from contracts.errors import DatabaseError, InvalidInput

_BUCKET_OPTIONS = {"endpoint", "region"}


class SegmentFiles(Hashable, Protocol):
    """A name is `UID/FILE`. Each method raises `segments_away` if the store cannot be used now."""

    def place_of(self, name: str) -> str: ...

    def put(self, name: str, data: bytes) -> None:
        """The file is durable once this returns."""

    def get(self, name: str, offset: int, size: int) -> bytes:
        """What the file has of that range, which is nothing if it is missing."""

    def delete(self, name: str) -> None: ...

    def delete_run(self, uid: str) -> None: ...


class Folder:
    """It never makes its `root`, since a share that is not mounted would then be written to the local disk."""

    def __init__(self, root: Path) -> None:
        self.root = root

    def place_of(self, name: str) -> str:
        return str(self.root / name)

    def put(self, name: str, data: bytes) -> None:
        path = self.root / name
        with self._reaching():
            path.parent.mkdir(exist_ok=True)
            try:
                path.write_bytes(data)
                for each in (path, path.parent, self.root):
                    _sync(each)
            except OSError:
                path.unlink(missing_ok=True)
                raise

    def get(self, name: str, offset: int, size: int) -> bytes:
        with self._reaching():
            with suppress(FileNotFoundError), (self.root / name).open("rb", buffering=0) as file:
                return os.pread(file.fileno(), size, offset)
            self.root.stat()
            return b""

    def delete(self, name: str) -> None:
        with self._reaching():
            (self.root / name).unlink(missing_ok=True)
            with suppress(OSError):  # It has other segments.
                (self.root / name).parent.rmdir()

    def delete_run(self, uid: str) -> None:
        with self._reaching():
            self.root.stat()
            with suppress(FileNotFoundError):
                shutil.rmtree(self.root / uid)

    @contextmanager
    def _reaching(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise _away(str(self.root), error.strerror or str(error)) from None


class Bucket:
    """Its keys come from the `AWS_` variables, or from the machine's role."""

    def __init__(self, url: str, options: dict[str, Any]) -> None:
        if not find_spec("obstore"):
            raise InvalidInput(
                "missing_extra", f"{url} needs the extra s3. Install it: pip install 'hortus[s3]'"
            )
        from obstore.store import S3Store

        self._url, patience = url, timedelta(seconds=10)
        backoff: Any = {"init_backoff": patience / 100, "max_backoff": patience / 10, "base": 2}
        with self._reaching():
            self._bucket = S3Store.from_url(
                url,
                client_options={"allow_http": True, "timeout": 12 * patience},
                retry_config={"max_retries": 3, "retry_timeout": patience, "backoff": backoff},
                **options,
            )

    def place_of(self, name: str) -> str:
        return f"{self._url}/{name}"

    def put(self, name: str, data: bytes) -> None:
        with self._reaching():
            self._bucket.put(name, data, use_multipart=False)

    def get(self, name: str, offset: int, size: int) -> bytes:
        from obstore.exceptions import BaseError

        with self._reaching(), suppress(FileNotFoundError):
            try:
                return bytes(self._bucket.get_range(name, start=offset, length=size))
            except BaseError:
                if self._bucket.head(name)["size"] >= offset + size:  # Or else it was cut short.
                    raise
        return b""

    def delete(self, name: str) -> None:
        with self._reaching(), suppress(FileNotFoundError):
            self._bucket.delete(name)

    def delete_run(self, uid: str) -> None:
        with self._reaching():
            for listed in self._bucket.list(uid):
                self._bucket.delete([each["path"] for each in listed])

    @contextmanager
    def _reaching(self) -> Iterator[None]:
        from obstore.exceptions import BaseError

        try:
            yield
        except (BaseError, OSError, ValueError) as error:
            raise _away(self._url, str(error).partition("\n")[0][:400]) from None


def opened(url: str, folder: str) -> SegmentFiles:
    """The `folder` of the store at `url`."""
    try:
        parts = urlsplit(url)
    except ValueError:
        parts = urlsplit("")
    options, path = dict(parse_qsl(parts.query)), unquote(parts.path)
    if (
        parts.scheme == "file"
        and not (parts.netloc or parts.query or parts.fragment)
        and path.startswith("/")
    ):
        return Folder(Path(path, folder))
    if (
        parts.scheme == "s3"
        and parts.netloc
        and "@" not in unquote(url)
        and options.keys() <= _BUCKET_OPTIONS
    ):
        return Bucket(f"s3://{parts.netloc}{parts.path.rstrip('/')}/{folder}", options)
    raise InvalidInput(  # It does not quote the URL, which may have a key.
        "bad_store_url",
        "A store's URL is file:///ABSOLUTE/PATH or s3://BUCKET/PREFIX, which may have ?endpoint=URL&region=NAME. "
        "It holds no key: give that in AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY.",
    )


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def _away(place: str, cause: str) -> DatabaseError:
    return DatabaseError(
        "segments_away",
        f"The store of sealed runs, {place}, cannot be used: {cause.rstrip('.')}. Check that it is there, that it has "
        "room, and that this process may use it.",
    )
