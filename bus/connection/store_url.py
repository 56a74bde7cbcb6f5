"""Where a Redis of the user's seals its runs. That is noted in the Redis, so that all its clients agree."""

import secrets
from contextlib import suppress
from urllib.parse import parse_qsl

from bus import keys
from bus.connection import segment_files
from bus.connection.segment_files import Folder, SegmentFiles
from bus.connection.store import Store
from contracts.errors import DatabaseError, InvalidInput


def files_of(store: Store) -> SegmentFiles | None:
    """None as long as the server has no store, and so keeps everything."""
    if store.files is None and (noted := _noted(store)):
        store.files = segment_files.opened(*noted)
    return store.files


def note(store: Store, url: str) -> None:
    """Each server gets a folder of its own, since an import gives two servers a run with the same uid."""
    if _noted(store) is None:
        folder = f"hortus-{secrets.token_hex(4)}"
        _try_out(segment_files.opened(url, folder))
        store.force("SETNX", keys.STORE_URL, f"{folder} {url}")
    noted_url, _ = _noted(store) or (url, "")
    if _meaning(noted_url) != _meaning(url):
        raise InvalidInput(
            "other_store_url",
            f"This Redis seals its runs in {noted_url}. Leave out --store-url and HORTUS_STORE_URL, or give that one.",
        )


def _noted(store: Store) -> tuple[str, str] | None:
    folder, _, url = (store.do(lambda client: client.get(keys.STORE_URL)) or b"").decode().partition(" ")
    return (url, folder) if url else None


def _meaning(url: str) -> tuple[str, set[tuple[str, str]]]:
    place, _, query = url.partition("?")
    return place.rstrip("/"), {(name, value.rstrip("/")) for name, value in parse_qsl(query)}


def _try_out(files: SegmentFiles) -> None:
    """A URL with a slip in it must not be noted for good."""
    if isinstance(files, Folder):
        with suppress(OSError):  # The write says why.
            files.root.mkdir(parents=True)
    try:
        files.put("trial/trial", b"trial")
        files.get("trial/trial", 0, 5)
        files.delete_run("trial")
    except DatabaseError as error:
        raise InvalidInput("bad_store_url", str(error)) from None
