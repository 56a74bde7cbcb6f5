"""Where segments lie: in a folder, or in a bucket of an S3-compatible store. No file is ever changed."""

import os
import re
import shutil
from collections.abc import Hashable, Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol
from urllib.parse import parse_qsl, unquote, urlsplit

from contracts.errors import DatabaseError, InvalidInput

if TYPE_CHECKING:
    from obstore.store import S3Store

_NAME, _ENDPOINT = re.compile(r"[\w.-]+", re.ASCII), re.compile(r"https?://[\w.:\[\]-]+[\w./~%-]*", re.ASCII)
_BUCKET_OPTIONS = {"endpoint": _ENDPOINT, "region": _NAME}
_PATIENCE = timedelta(seconds=10)
_NO_ANSWER = "HTTP error"  # How obstore words a request that the store did not answer.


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
    """Its key comes from Hortus's own variables, else from the `AWS_` ones, else from the machine's role.

    The first kind leaves the second to a model's provider or a tool in the same process.
    """

    def __init__(self, url: str, options: dict[str, str]) -> None:
        if not find_spec("obstore"):
            raise InvalidInput(
                "missing_extra", f"{url} needs the extra s3. Install it: pip install 'hortus[s3]'"
            )
        self._url = url
        self._options: dict[str, Any] = options | _own_settings()
        endpoint, rival = self._options.get("endpoint"), os.environ.get("AWS_ENDPOINT_URL_S3")
        # obstore would obey the variable.
        if endpoint and rival and rival.rstrip("/") != endpoint.rstrip("/"):
            raise InvalidInput(
                "bad_store_url",
                f"{url} is at {endpoint}, but AWS_ENDPOINT_URL_S3 names another place. Unset it.",
            )
        self._clients: dict[timedelta, S3Store] = {}

    def place_of(self, name: str) -> str:
        return f"{self._url}/{name}"

    def put(self, name: str, data: bytes) -> None:
        with self._reaching(len(data)) as bucket:
            bucket.put(name, data, use_multipart=False)

    def get(self, name: str, offset: int, size: int) -> bytes:
        from obstore.exceptions import BaseError

        with self._reaching(size) as bucket:
            try:
                return bytes(bucket.get_range(name, start=offset, length=size))
            except FileNotFoundError:
                bucket.list_with_delimiter(name)  # This fails if it is the whole bucket that is missing.
            except BaseError as error:
                if _NO_ANSWER in str(error) or bucket.head(name)["size"] >= offset + size:
                    raise
        return b""

    def delete(self, name: str) -> None:
        with self._reaching() as bucket, suppress(FileNotFoundError):
            bucket.delete(name)

    def delete_run(self, uid: str) -> None:
        with self._reaching() as bucket:
            for listed in bucket.list(uid):
                bucket.delete([each["path"] for each in listed])

    @contextmanager
    def _reaching(self, size: int = 0) -> Iterator["S3Store"]:
        """Only a large transfer gets long, so that a store which hangs is soon given up on."""
        from obstore.exceptions import BaseError

        try:
            yield self._client(_PATIENCE * (2 if size < 1 << 20 else 12))
        except (BaseError, OSError, ValueError) as error:
            raise _away(self._url, _cause(str(error))) from None
        except BaseException as error:
            if type(error).__name__ != "PanicException":  # It cannot be imported.
                raise
            raise _away(self._url, "its endpoint, its region or a key is malformed") from None

    def _client(self, timeout: timedelta) -> "S3Store":
        from obstore.store import S3Store

        if timeout not in self._clients:
            backoff: Any = {"init_backoff": _PATIENCE / 100, "max_backoff": _PATIENCE / 10, "base": 2}
            self._clients[timeout] = S3Store.from_url(
                self._url,
                client_options={"allow_http": True, "timeout": timeout},
                retry_config={"max_retries": 3, "retry_timeout": _PATIENCE, "backoff": backoff},
                **self._options,
            )
        return self._clients[timeout]


def opened(url: str, folder: str) -> SegmentFiles:
    """The `folder` of the store at `url`."""
    try:
        parts = urlsplit(url)
    except ValueError:
        parts = urlsplit("")
    options, path = dict(parse_qsl(parts.query, keep_blank_values=True)), unquote(parts.path)
    if (
        parts.scheme == "file"
        and not (parts.netloc or parts.query or parts.fragment)
        and path.startswith("/")
    ):
        return Folder(Path(path, folder))
    if (
        parts.scheme == "s3"
        and _NAME.fullmatch(parts.netloc)
        and not {"@", "#"} & set(unquote(url))
        and all(
            name in _BUCKET_OPTIONS and _BUCKET_OPTIONS[name].fullmatch(options[name]) for name in options
        )
    ):
        return Bucket(f"s3://{parts.netloc}{parts.path.rstrip('/')}/{folder}", options)
    raise InvalidInput(  # It does not quote the URL, which may have a key.
        "bad_store_url",
        "A store's URL is file:///ABSOLUTE/PATH or s3://BUCKET/PREFIX, which may have "
        "?endpoint=https://HOST&region=NAME. It holds no key: give that in "
        "AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY.",
    )


@contextmanager
def unless_away() -> Iterator[None]:
    """For what may be left undone while the store is away."""
    try:
        yield
    except DatabaseError as error:
        if error.code != "segments_away":
            raise


def _own_settings() -> dict[str, Any]:
    """What this process was told about the store. Its endpoint may differ, as it does inside a container."""
    endpoint = os.environ.get("HORTUS_STORE_ENDPOINT")
    key_id, secret = os.environ.get("HORTUS_STORE_KEY_ID"), os.environ.get("HORTUS_STORE_SECRET")
    if endpoint and not _ENDPOINT.fullmatch(endpoint):
        raise InvalidInput(
            "bad_store_url", "HORTUS_STORE_ENDPOINT must be like https://HOST or http://HOST:PORT."
        )
    if bool(key_id) != bool(secret):
        raise InvalidInput(
            "bad_store_url", "Set both HORTUS_STORE_KEY_ID and HORTUS_STORE_SECRET, or neither."
        )
    settings: dict[str, Any] = {"endpoint": endpoint} if endpoint else {}
    if secret:  # Plain options would be mixed with AWS_SESSION_TOKEN, which belongs to another key.
        key = {"access_key_id": key_id, "secret_access_key": secret, "token": None, "expires_at": None}
        settings["credential_provider"] = lambda: key
    return settings


def _cause(error: str) -> str:
    """Of a store's reply only the code is kept, since the rest may quote a key."""
    request = re.search(r"performing [A-Z]+ (https?://[^/\s]+)", error)
    endpoint = request[1] if request else "it"
    if status := re.search(r"status code: (\d+[\w ]*)", error):
        code = re.search(r"<Code>(\w+)</Code>", error)
        return f"{endpoint} answers {status[1]}" + (f" ({code[1]})" if code else "")
    if _NO_ANSWER in error and request:
        detail = re.findall(r'(?:message|error): "(.+)"|(TimedOut|InvalidCertificate)', error)
        return f"{endpoint} does not answer" + (f" ({''.join(detail[-1])})" if detail else "")
    return error.partition("\n")[0][:400]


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
