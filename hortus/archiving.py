"""Moving a run as one file. An archive carries the user's code, which runs only with consent."""

import tempfile
from collections.abc import Iterator, Mapping
from dataclasses import replace as replaced
from hashlib import sha256
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from bus import archives, copying, runs
from bus.embedded import unwritable
from bus.header import Header
from bus.location import Location
from bus.store import Store
from contracts.errors import InvalidInput
from contracts.pinned import Code, PinnedSpec, Source
from hortus import belongings, nesting
from hortus.checking import users_mistakes
from hortus.handle import Handle, require_revision
from hortus.reports import Replay
from hortus.text import counted
from workers import code
from workers.engine.projection import Projection
from workers.projecting import rules_of
from workers.redaction import redacted


def export(run: Handle, path: Path) -> list[str]:
    """Gives a warning for each thing that was left out."""
    contents = copying.read(run.store, run.uid)
    spec, sources, left_out = contents.specs[-1], {}, []
    for module, source in _sources(spec).items():
        content = _content(source)
        if content is None or redacted(text := content.decode("latin-1")) != text:
            left_out.append(
                f"{source.file} is not in the archive: it has changed, or seems to hold a secret."
            )
        else:
            sources[module] = content
    archives.write(path, contents, sources)
    return [*left_out, *_stored_apart(run.store, contents.header, spec)]


def _stored_apart(store: Store, run: Header, spec: PinnedSpec) -> Iterator[str]:
    if episodes := belongings.episodes(run, runs.names(store)):
        yield (
            f"The archive has the results of {run.name}, but not the logs of its {counted(len(episodes), 'episode')}. "
            f"To keep one, export it too: each is a run of its own, such as {episodes[0]}."
        )
    if folder := belongings.training_folder(spec):
        yield f"The checkpoint of {run.name} is not in the archive. To move it, copy the folder {folder}"
    for file in belongings.played_checkpoints(spec):
        yield f"A checkpoint is not in the archive. To play on elsewhere, copy it to the same path: {file}"


def import_(location: Location, path: Path, *, name: str | None, accept_code: bool) -> str:
    """Gives the run's name."""
    with archives.opened(path) as (contents, sources):
        name = contents.header.name if name is None else name
        runs.require_run_name(name)
        last = contents.specs[-1]
        folder = location.data_dir / "code" / code.code_hash(replace(last, sources=_sources(last)))[:16]
        placed, files = _placed(last, sources, folder)
        placed = belongings.with_own_folder(placed, location.data_dir, name)
        specs = [replace(spec, needs_consent=not accept_code) for spec in (*contents.specs[:-1], placed)]

        def write_files() -> None:
            try:
                _write(files)
            except OSError as error:
                raise unwritable(location.data_dir, error) from None

        if runs.find(store := location.open(), name):
            raise InvalidInput(
                "name_in_use",
                f"A run named {name} exists. Import this one under another name, with --run NAME.",
            )
        copying.write(store, name, replaced(contents, specs=specs), before_naming=write_files)
    return name


def replay(path: Path, *, at: int | None, accept_code: bool) -> tuple[Replay, str | None]:
    """Fold an archive's log, with no server. Gives the world's drawing of that state too."""
    with archives.opened(path) as (contents, sources), tempfile.TemporaryDirectory() as folder:
        run = contents.header
        require_revision(run, at)
        spec, files = _placed(contents.specs[-1], sources, Path(folder).resolve())
        spec = replace(spec, needs_consent=not accept_code)
        _write(files)
        with users_mistakes("The log cannot be folded."):
            projection = Projection(run.uid, spec, rules_of(spec, code.load))
            for page in copying.checked(contents.pages):
                for event in page.events:
                    if at is None or event.world_revision <= at:
                        projection.fold(event)
            return Replay.of(run.name, projection), projection.world.draw(projection.state)


def awaits_consent(spec: PinnedSpec) -> bool:
    """Whether going on would run code that nobody here has agreed to."""
    return spec.needs_consent and bool(spec.driver or nesting.needing_consent(spec))


def load_with_consent(spec: PinnedSpec, named: Code) -> Any:
    """The loader of a command that was given --accept-code."""
    return code.load(replace(spec, needs_consent=False), named)


def _sources(spec: PinnedSpec) -> dict[str, Source]:
    """With those of a sim's or a training's episodes."""
    return {module: source for each in nesting.specs(spec) for module, source in each.sources.items()}


def _content(source: Source) -> bytes | None:
    """The pinned file, if it is here as it was pinned. A spec from an archive may name any path at all."""
    file = Path(source.file)
    try:
        content = file.read_bytes() if file.is_file() and file.stat().st_size < 1 << 26 else None
    except (OSError, ValueError):
        return None
    return content if content is not None and sha256(content).hexdigest() == source.sha256 else None


def _placed(
    spec: PinnedSpec, sources: Mapping[str, bytes], folder: Path
) -> tuple[PinnedSpec, dict[Path, bytes]]:
    """The spec for this machine, and the files to write: those that are not here already."""
    files: dict[Path, bytes] = {}
    return nesting.with_each(spec, lambda each: _place(each, sources, folder, files)), files


def _place(
    spec: PinnedSpec, sources: Mapping[str, bytes], folder: Path, files: dict[Path, bytes]
) -> PinnedSpec:
    pinned = dict(spec.sources)
    for module, source in spec.sources.items():
        place = _place_of(module, source)
        beside = replace(source, file=str(Path.cwd() / place))
        if found := next((each for each in (source, beside) if _content(each) is not None), None):
            pinned[module] = found
        elif module in sources and sha256(sources[module]).hexdigest() == source.sha256:
            pinned[module], files[folder / place] = replace(source, file=str(folder / place)), sources[module]
        else:
            pinned[module] = beside
    if pinned == spec.sources:
        return spec
    return replace(spec, sources=pinned, import_path=(str(folder), str(Path.cwd())))


def _place_of(module: str, source: Source) -> Path:
    """From the module's name alone, so that an archive cannot choose where its files go."""
    parts = module.split(".")
    if not all(part.isprintable() and 0 < len(part.encode()) < 250 and "/" not in part for part in parts):
        raise InvalidInput(
            "archive_damaged",
            f"The archive was altered: no module can be named {module!r:.60}. Export the run again.",
        )
    is_package = source.file.endswith("/__init__.py")
    return Path(*parts, "__init__.py") if is_package else Path(*parts[:-1], f"{parts[-1]}.py")


def _write(files: Mapping[Path, bytes]) -> None:
    for file, content in files.items():
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content)
