"""Exporting, importing and replaying a run as one file. `bus/archive_file.py` has the format."""

import sys
import tempfile
import warnings
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from contextlib import redirect_stdout
from dataclasses import replace as replaced
from functools import cache, partial
from hashlib import sha256
from math import inf
from pathlib import Path

from msgspec import UNSET
from msgspec.structs import replace

from bus import archive_file, copy
from bus.archive_file import Archive
from bus.connection.embedded import unwritable
from bus.connection.location import Location
from bus.connection.store import Store
from bus.storage import catalogue
from bus.storage.headers import Header
from bus.storage.specs import bundles_of
from contracts.bundle import NOTEBOOK
from contracts.errors import InvalidInput
from contracts.log import Metric
from contracts.stored_spec import Source, StoredSpec
from hortus.runs import artifacts, copied_snapshots
from hortus.runs.consent import all_specs, map_inner_specs
from hortus.runs.handle import Handle
from hortus.runs.state_reader import StateReader, disagreement, require_revision
from hortus.runs.stored_files import free_place, place_of, write_files
from hortus.runs.summary import Replay
from hortus.spec.loaders import load_as_played
from hortus.spec.validate import user_errors
from hortus.text import counted
from workers.engine.projection import Projection
from workers.redaction import holds_secret
from workers.replay import fold, rules_of
from workers.sealer import Sealer
from workers.usercode import loader


def export(run: Handle, path: Path) -> list[str]:
    """Returns a warning for each thing that was left out."""
    contents = copy.read(run.store, run.uid)
    spec, sources, left_out = contents.specs[-1], {}, []
    stored = [(name, each) for bundle in bundles_of(spec).values() for name, each in bundle.modules.items()]
    with_source = {name for name, each in stored if each.source is not None}
    unstored = {name: Source(each.file, each.sha256) for name, each in stored if each.source is None}
    for module, source in (_sources(spec) | unstored).items():
        if module in with_source:
            continue
        content = _content(source)
        if content is None or holds_secret(content):
            left_out.append(
                f"{source.file} is not in the archive: it has changed, or seems to hold a secret."
            )
        else:
            sources[module] = content
    snapshots = copied_snapshots.stored(run.store, run.uid, until=contents.header.length)
    # A state may hold what no event does, such as a key that the world read from the environment.
    harmless = (each for each in snapshots if not holds_secret(each.content))
    try:
        metrics = _metrics(run, contents.header)
    except InvalidInput as error:
        metrics = None
        left_out.append(f"The metrics are not in the archive, so reading them will need its code. {error}")
    archive_file.write(path, replaced(contents, snapshots=harmless), sources, metrics)
    return [*left_out, *_stored_apart(run.store, contents.header, spec)]


def _metrics(run: Handle, header: Header) -> list[Metric]:
    if run.carried_metrics is not None:
        return run.carried_metrics
    if header.driver:  # It has no world.
        return []
    with redirect_stdout(sys.stderr):  # What the user's code prints must not spoil --json.
        return StateReader(run.store, header, run.load, stored_code=True).played_metrics()


def _stored_apart(store: Store, run: Header, spec: StoredSpec) -> Iterator[str]:
    if episodes := artifacts.episodes_of(store, run):
        yield (
            f"The archive has the results of {run.name}, but not the logs of its {counted(len(episodes), 'episode')}. "
            f"To keep one, export it too: each is a run of its own, such as {episodes[0].name}."
        )
    if folder := artifacts.artifact_folder(spec):
        yield f"The checkpoint of {run.name} is not in the archive. To move it, copy the folder {folder}"
    for file in artifacts.played_checkpoints(spec):
        yield f"A checkpoint is not in the archive. To play on elsewhere, copy it to the same path: {file}"


def import_(location: Location, path: Path, *, name: str | None, accept_code: bool) -> str:
    """Returns the run's name."""
    with archive_file.opened(path) as archive:
        name = archive.contents.header.name if name is None else name
        catalogue.require_run_name(name)
        copy_in(
            opened := cache(location.open), archive, name, data_dir=location.data_dir, accept_code=accept_code
        )
    Sealer(opened(), warnings.warn).finish(pool="")  # No pool has served it.
    return name


def copy_in(
    open_store: Callable[[], Store], archive: Archive, name: str, *, data_dir: Path, accept_code: bool
) -> Header:
    """The store is opened last, so that an archive with faulty code starts no server."""
    contents, last = archive.contents, archive.contents.specs[-1]
    all_code = replace(last, sources=_sources(last), code="".join(last.bundles or ()))
    placed, files = _placed(last, archive.sources, data_dir / "code" / loader.code_hash(all_code)[:16])
    placed = artifacts.with_own_folder(placed, data_dir, name)
    specs = [replace(spec, needs_consent=not accept_code) for spec in (*contents.specs[:-1], placed)]

    def write_code() -> None:
        try:
            write_files(files)
        except OSError as error:
            raise unwritable(data_dir, error) from None

    if catalogue.find(store := open_store(), name):
        raise InvalidInput(
            "name_in_use", f"A run named {name} exists. Import this one under another name, with --run NAME."
        )
    header = replace(contents.header, parent="")  # Its parent is in another store.
    snapshots = copied_snapshots.handed_on(contents.snapshots, old=last, new=placed, until=header.length)
    copied = replaced(contents, header=header, specs=specs, snapshots=snapshots)
    return copy.write(store, name, copied, before_naming=write_code)


def replay_archive(path: Path, *, at: int | None, accept_code: bool) -> tuple[Replay, str | None]:
    """Fold an archive's log, with no server. Returns the world's drawing of that state too."""
    with archive_file.opened(path) as (contents, sources, _), tempfile.TemporaryDirectory() as folder:
        run = contents.header
        require_revision(run, at)
        spec, files = _placed(contents.specs[-1], sources, Path(folder).resolve())
        spec = replace(spec, needs_consent=not accept_code)
        write_files(files)
        with user_errors("The log cannot be folded."):
            projection = Projection(run.uid, spec, rules_of(spec, load_as_played))
            pages = copy.checked(contents.pages)
            fold(projection, pages, world_revision=inf if at is None else at)
            deque(pages, maxlen=0)  # The rest of the log is checked too.
            played = run.state_fingerprint if projection.runtime.length == run.state_length else ""
            if played and played != projection.fingerprint():
                warnings.warn(disagreement(run.name, [], has_stored=False), stacklevel=1)
            return Replay.of(run.name, projection), projection.world.draw(projection.state)


def _sources(spec: StoredSpec) -> dict[str, Source]:
    """With those of a sim's or a training's episodes."""
    return {module: source for each in all_specs(spec) for module, source in each.sources.items()}


def _content(source: Source) -> bytes | None:
    """The file's bytes, if they still have the stored hash. A spec from an archive may name any path at all."""
    file = Path(source.file)
    try:
        content = file.read_bytes() if file.is_file() and file.stat().st_size < 1 << 26 else None
    except (OSError, ValueError):
        return None
    return content if content is not None and sha256(content).hexdigest() == source.sha256 else None


def _placed(
    spec: StoredSpec, sources: Mapping[str, bytes], folder: Path
) -> tuple[StoredSpec, dict[Path, bytes]]:
    """The spec for this machine, and the files to write: those that are not here already."""
    files: dict[Path, bytes] = {}
    place = partial(_place, sources=sources, folder=folder, files=files)
    return place(map_inner_specs(spec, place)), files


def _place(
    spec: StoredSpec, sources: Mapping[str, bytes], folder: Path, files: dict[Path, bytes]
) -> StoredSpec:
    def file_for(module: str, source: Source, content: bytes | None) -> str:
        """A file here that is the same already, or else a copy of the archive's."""
        if source.file == NOTEBOOK:
            return NOTEBOOK
        beside = replace(source, file=str(Path.cwd() / place_of(module, source.file)))
        if found := next((each for each in (source, beside) if _content(each) is not None), None):
            return found.file
        if content is None or sha256(content).hexdigest() != source.sha256:
            return beside.file
        files[file := free_place(files, folder, module, source.file, content)] = content
        return str(file)

    keys, bundles, moved = {}, {}, {}
    for key in (each for each in (spec.code, spec.policy_code) if each):
        bundle, modules = bundles_of(spec)[key], {}
        for name, each in bundle.modules.items():
            if each.source is not None and sha256(each.source).hexdigest() != each.sha256:
                raise InvalidInput(
                    "archive_damaged", f"The archive was altered: {name!r:.60} does not match its hash."
                )
            content = sources.get(name) if each.source is None else each.source
            moved[name, each.sha256] = file_for(name, Source(each.file, each.sha256), content)
            modules[name] = replace(each, file=moved[name, each.sha256])
        keys[key] = (placed := replace(bundle, modules=modules)).key()
        bundles[keys[key]] = placed
    pinned = {
        name: replace(each, file=moved.get((name, each.sha256)) or file_for(name, each, sources.get(name)))
        for name, each in spec.sources.items()
    }
    if pinned == spec.sources and all(old == new for old, new in keys.items()):
        return spec
    others = {key: each for key, each in (spec.bundles or {}).items() if key not in keys}
    return replace(
        spec,
        sources=pinned,
        import_path=(str(folder), str(Path.cwd())),
        code=keys.get(spec.code or "", UNSET),
        policy_code=keys.get(spec.policy_code or "", UNSET),
        bundles=(others | bundles) or UNSET,
    )
