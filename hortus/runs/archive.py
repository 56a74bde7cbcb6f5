"""Exporting, importing and replaying a run as one file. `bus/archive_file.py` has the format."""

import sys
import tempfile
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import redirect_stdout
from dataclasses import replace as replaced
from functools import cache, partial
from hashlib import sha256
from itertools import islice
from math import inf
from pathlib import Path
from typing import NamedTuple

from msgspec import UNSET
from msgspec.structs import replace

from bus import archive_file, copy, runs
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
from workers.engine.projection import Projection
from workers.redaction import holds_secret
from workers.replay import fold, rules_of
from workers.sealer import Sealer
from workers.usercode import loader

_MOST_WARNINGS = 10  # The episodes of a study would all have much the same.


def export(run: Handle, path: Path, metrics: Mapping[str, list[Metric]]) -> list[str]:
    """Returns a warning for each thing that was left out. `metrics` has those that are known already, by uid."""
    left_out: list[str] = []
    # The run is read before its episodes, so that each result in it has its whole episode.
    first = _archive_of(run, run.header(), metrics, left_out)
    family = artifacts.descendants(run.store, first.contents.header)
    others = (_archive_of(run.other(each), each, metrics, left_out) for each in family)
    archive_file.write(path, first._replace(descendants=others))
    return [
        *islice(dict.fromkeys(left_out), _MOST_WARNINGS),
        *_stored_apart(first.contents.header, first.contents.specs[-1]),
    ]


def _archive_of(
    run: Handle, listed: Header, known: Mapping[str, list[Metric]], left_out: list[str]
) -> Archive:
    contents = copy.read(run.store, run.uid)
    spec, sources = contents.specs[-1], {}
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
        metrics = known[run.uid] if run.uid in known else _metrics(run, contents.header)
    except InvalidInput as error:
        metrics = None
        left_out.append(f"The metrics are not in the archive, so reading them will need its code. {error}")
    header = replace(contents.header, parent=listed.parent)  # Release 0.1.0 did not store it.
    return Archive(replaced(contents, header=header, snapshots=harmless), sources, metrics)


def _metrics(run: Handle, header: Header) -> list[Metric]:
    if run.carried_metrics is not None:
        return run.carried_metrics
    if header.driver:  # It has no world.
        return []
    with redirect_stdout(sys.stderr):  # What the user's code prints must not spoil --json.
        return StateReader(run.store, header, run.load, stored_code=True).played_metrics()


def _stored_apart(run: Header, spec: StoredSpec) -> Iterator[str]:
    if folder := artifacts.artifact_folder(spec):
        yield f"The checkpoint of {run.name} is not in the archive. To move it, copy the folder {folder}"
    for file in artifacts.played_checkpoints(spec):
        yield f"A checkpoint is not in the archive. To play on elsewhere, copy it to the same path: {file}"


def import_(location: Location, path: Path, *, name: str | None, accept_code: bool) -> str:
    """Returns the run's name."""
    with archive_file.opened(path) as archive:
        name = archive.contents.header.name if name is None else name
        catalogue.require_run_name(name)
        opened = cache(location.open)
        copy_in(opened, archive, name, data_dir=location.data_dir, accept_code=accept_code)
    Sealer(opened(), warnings.warn).finish(pool="")  # No pool has served it.
    return name


def copy_in(
    open_store: Callable[[], Store], archive: Archive, name: str, *, data_dir: Path, accept_code: bool
) -> dict[str, Iterable[Metric] | None]:
    """Copies the run and all that belong to it, or else none. Returns the archive's metrics by each new uid."""
    copy_one = partial(_copy_one, open_store, data_dir=data_dir, accept_code=accept_code)
    copies = {archive.contents.header.uid: (first := copy_one(archive, name, None))}
    metrics = {first.run.uid: first.metrics}
    try:
        for each in archive.descendants:
            old = each.contents.header
            if (parent := copies.get(old.parent)) is None or not old.name.startswith(parent.old_prefix):
                raise InvalidInput(
                    "archive_damaged", f"The archive was altered: {old.name!r:.60} has no parent."
                )
            name = artifacts.episode_prefix(parent.run) + old.name.removeprefix(parent.old_prefix)
            catalogue.require_run_name(name)
            copies[old.uid] = made = copy_one(each, name, parent)
            metrics[made.run.uid] = made.metrics
    except BaseException:
        for made in reversed(copies.values()):
            runs.remove(open_store(), made.run.name, made.run.uid)
        raise
    return metrics


class _Copy(NamedTuple):
    """`old_prefix` began the names of its episodes in the archive. `code` has the keys of its bundles."""

    run: Header
    old_prefix: str
    code: set[str]
    metrics: Iterable[Metric] | None


def _copy_one(
    open_store: Callable[[], Store],
    archive: Archive,
    name: str,
    parent: _Copy | None,
    *,
    data_dir: Path,
    accept_code: bool,
) -> _Copy:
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
    header = replace(contents.header, parent=parent.run.uid if parent else "")
    code = {key for spec in specs for key in spec.bundles or ()}
    if parent:  # An episode uses its parent's code.
        own = {
            key: each for spec in specs for key, each in bundles_of(spec).items() if key not in parent.code
        }
        specs = [spec.with_bundles(own.get) for spec in specs]
    snapshots = copied_snapshots.handed_on(contents.snapshots, old=last, new=placed, until=header.length)
    copied = replaced(contents, header=header, specs=specs, snapshots=snapshots)
    run = copy.write(store, name, copied, before_naming=write_code)
    metrics = () if archive.metrics is None and last.world is None else archive.metrics
    return _Copy(run, artifacts.episode_prefix(contents.header), code, metrics)


def replay_archive(path: Path, *, at: int | None, accept_code: bool) -> tuple[Replay, str | None]:
    """Fold an archive's log, with no server. Returns the world's drawing of that state too."""
    with archive_file.opened(path) as (contents, sources, *_), tempfile.TemporaryDirectory() as folder:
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
