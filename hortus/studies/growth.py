"""Starting a study, or asking for it again: which cells are new, which have changed, and which are played again."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from itertools import count
from typing import Literal

from msgspec.structs import replace

from bus.storage import catalogue
from bus.storage.specs import bundles_of
from contracts.errors import InvalidInput
from contracts.stored_spec import StoredSpec
from hortus.runs.handle import Handle
from hortus.runs.options import ResumeOptions
from hortus.runs.resume import consent_to_descendants
from hortus.runs.server import Server
from hortus.spec.compare import changes, spec_differences
from hortus.spec.pin import inner_spec, pin_driven, with_driver
from hortus.spec.validate import checked_limits
from hortus.studies.cells import Cell, named, read_cells
from hortus.studies.columns import condition_columns
from hortus.studies.driver import Sim, sim_in
from hortus.studies.schedule import CellId, Matchup, PackedSpec, ScheduledEpisode, grouped, number_of
from hortus.text import counted

Replay = Literal["changed", "all"] | None

_MOST_CHANGES_NAMED = 5


def play(
    server: Server, name: str, wanted: Sim, options: ResumeOptions, replay: Replay = None, parent: str = ""
) -> Handle:
    """Plays those cells of `wanted` that the study of that name lacks. It keeps its limits unless given others."""
    spec = pin_driven(Sim.kind, replace(wanted, replayed_from=0 if replay == "all" else None))
    if (uid := catalogue.find(server.store, name)) is None:
        return Handle(server, server.start(name, spec, checked_limits(options.limits), options, parent))
    study = Handle(server, uid)
    run, growth = study.header(), _Growth(study, spec, replay, accept_code=options.accept_code)
    if options.accept_code:
        consent_to_descendants(study)
    for warning in () if parent else growth.warnings():  # An interview's cells never change.
        options.watcher.warn(warning)
    if run.status == "finished" and not growth.has_work:
        return study
    if run.status in ("cancelled", "failed"):
        raise InvalidInput(
            "name_in_use", f"The study {name} is {run.status}, and cannot go on. Choose another name."
        )
    limits, grown = checked_limits(options.limits or run.limits), growth.spec()
    new = {
        "spec": None if grown == study.spec() else grown,
        "limits": None if limits == run.limits else limits,
    }
    server.resume(uid, options.but(**new, generation=run.generation))
    return study


class _Growth:
    """The study has the cells that are asked for now, and all others that have a result."""

    def __init__(self, study: Handle, given: StoredSpec, replay: Replay, *, accept_code: bool) -> None:
        run, stored = study.header(), study.spec()
        if run.kind != Sim.kind or run.schema_version == 1:
            raise catalogue.name_in_use(study.name)
        self._name, self._replay, self._accept_code = study.name, replay, accept_code
        self._is_foreign = stored.needs_consent and not accept_code
        self._code = replace(given, bundles=bundles_of(stored) | bundles_of(given))
        self._changes = cache(lambda *pair: changes(*map(self._unpacked, pair)))
        old = sim_in(stored, study.name)
        self._wanted = _on_the_same_seeds(sim_in(given, study.name), old)
        asked = list(self._wanted.schedule.episodes())
        cells = read_cells(study.store, run, old.schedule.episodes())
        retired = read_cells(study.store, run, old.schedule.retired_episodes())
        self._require_same_grid(cells[0].episode, asked[0])
        first_free = 1 + max(number_of(cell.episode.key) for cell in (*cells, *retired))
        self._keys = (f"e{number}" for number in count(first_free))
        self._replayed_from = None if run.status == "finished" else old.replayed_from
        if replay == "all" and self._replayed_from is None:
            self._replayed_from = first_free
        self._kept_changed: list[tuple[Cell, list[str]]] = []

        self._current = {cell.episode.key for cell in cells}
        history = defaultdict[CellId, list[Cell]](list)
        for cell in sorted((*retired, *cells), key=lambda cell: -number_of(cell.episode.key)):
            history[cell.episode.cell].append(cell)
        chosen = [self._chosen(each, self._standing(each, history.pop(each.cell, []))) for each in asked]
        self._unasked = [done.episode for own in reversed(history.values()) if (done := _latest_result(own))]
        self._episodes = _in_order(chosen, self._unasked, [cell.episode for cell in cells])
        condition_columns([episode.conditions for episode in self._episodes])
        keys = {episode.key for episode in self._episodes}
        begun = (cell.episode for cell in (*retired, *cells) if cell.run or cell.result)
        self._retired = [episode for episode in begun if episode.key not in keys]
        self.has_work = keys != {cell.episode.key for cell in cells if cell.result}

    def spec(self) -> StoredSpec:
        retired = grouped(sorted(self._retired, key=lambda episode: number_of(episode.key)))
        sim = replace(
            self._wanted, matchups=grouped(self._episodes), retired=retired, replayed_from=self._replayed_from
        )
        return with_driver(self._code, sim)

    def warnings(self) -> Iterator[str]:
        if self._unasked:
            yield (
                f"{self._name} also has the results of {counted(len(self._unasked), 'cell')} that you did not ask for "
                f"this time: {named(self._unasked)}. They count in its tables, and may have been played with other "
                "code. To have that checked, ask for them too."
            )
        if ended := [pair for pair in self._kept_changed if pair[0].result]:
            advice = 'They keep their results. To play them again, give replay="changed".'
            yield f"{self._changed(ended, 'were played')} {advice}"
        if begun := [pair for pair in self._kept_changed if not pair[0].result]:
            yield (
                f'{self._changed(begun, "began")} They go on as they began. To play them anew, give replay="changed". '
                "To go on with changed code, give accept_code=True, or resume with --accept-code."
            )

    def _standing(self, asked: ScheduledEpisode, history: list[Cell]) -> Cell | None:
        """The run that a cell has now. `history` is newest first. A replay goes on only while it is asked for."""
        if not history or (last := history[0]).result:
            return history[0] if history else None
        is_live = last.episode.key in self._current or (last.run and last.run.status != "cancelled")
        if (done := _latest_result(history)) is None:
            return last if is_live else None
        is_wanted = self._replay == "all" or (self._replay and self._changed_since(done, asked))
        return last if is_wanted and is_live and last.run else done

    def _chosen(self, asked: ScheduledEpisode, old: Cell | None) -> ScheduledEpisode:
        """The episode that stands for a cell from now on. With a new key, it is played from its start."""
        if old is None:
            return asked._replace(key=next(self._keys))
        key, played = old.episode.key, old.episode.matchup.spec
        if not (old.run or old.result):
            return asked._replace(key=next(self._keys) if self._is_due(key) else key)
        changed = self._changed_since(old, asked)
        if self._is_due(key) or (changed and self._replay):
            return asked._replace(key=next(self._keys))
        if not old.result and (not changed or self._takes_new_code(played, asked.matchup.spec)):
            return asked._replace(key=key)
        if not old.result and self._is_foreign:
            raise InvalidInput(
                "code_changed",
                f"{self._name} came from an archive, with unfinished cells whose code is not yours: "
                f'{named([old.episode])}. Give replay="changed" to play them anew, or accept_code=True.',
            )
        if changed:
            self._kept_changed.append((old, changed))
        return asked._replace(key=key, matchup=replace(asked.matchup, spec=played))

    def _changed_since(self, old: Cell, asked: ScheduledEpisode) -> list[str]:
        specs = old.episode.matchup.spec, asked.matchup.spec
        return self._changes(*specs) if specs[0] != specs[1] else []

    def _is_due(self, key: str) -> bool:
        return self._replay == "all" and number_of(key) < (self._replayed_from or 0)

    def _takes_new_code(self, played: PackedSpec, given: PackedSpec) -> bool:
        """An episode can go on with other code, but not with another spec."""
        specs = (replace(each.unpacked(), seed=0) for each in (played, given))
        return self._accept_code and not spec_differences(*specs)

    def _unpacked(self, spec: PackedSpec) -> StoredSpec:
        return inner_spec(spec.unpacked(), self._code)

    def _changed(self, cells: list[tuple[Cell, list[str]]], verb: str) -> str:
        causes = list(dict.fromkeys(cause for _, changed in cells for cause in changed))[:_MOST_CHANGES_NAMED]
        return (
            f"{len(cells):,} of the cells of {self._name} {verb} before a change ({'; '.join(causes)}): "
            f"{named(cell.episode for cell, _ in cells)}."
        )

    def _require_same_grid(self, old: ScheduledEpisode, asked: ScheduledEpisode) -> None:
        if old.conditions.keys() != asked.conditions.keys():
            had, has = (", ".join(each.conditions) or "none" for each in (old, asked))
            raise InvalidInput(
                "bad_grid",
                f"The keys of {self._name} are {had}, and now they would be {has}. A study can gain values and "
                "seeds, but no key. Choose another name. With the cache, that pays for no equal request again.",
            )


def _latest_result(history: list[Cell]) -> Cell | None:
    return next((cell for cell in history if cell.result), None)


def _in_order(
    asked: list[ScheduledEpisode], others: list[ScheduledEpisode], before: list[ScheduledEpisode]
) -> list[ScheduledEpisode]:
    """The first conditions are what the others are compared with, so only a whole grid can change their order."""
    is_whole = {each.cell[0] for each in others} <= {each.cell[0] for each in asked}
    ranked = dict.fromkeys(each.cell[0] for each in (*([] if is_whole else before), *asked, *others))
    places = {conditions: place for place, conditions in enumerate(ranked)}
    return sorted((*others, *asked), key=lambda each: places[each.cell[0]])


def _on_the_same_seeds(wanted: Sim, old: Sim) -> Sim:
    """A sim's seeds count up through its suite, so more episodes would shift all but the first simulation's."""
    firsts: dict[object, int] = {}
    for each in old.schedule.episodes():
        for label in (each.matchup.simulation, each.conditions.get("simulation")):
            firsts[label] = min(firsts.get(label, each.seed), each.seed)

    def first_seed(matchup: Matchup) -> int:
        simulation = (matchup.conditions or {}).get("simulation")
        return firsts.get(matchup.simulation, firsts.get(simulation, matchup.first_seed))

    is_swept = any("seed" in key.split(".") for key in wanted.matchups[0].conditions or ())
    if (
        wanted.matchups[0].seeds
        or is_swept
        or first_seed(wanted.matchups[0]) != wanted.matchups[0].first_seed
    ):
        return wanted
    return replace(wanted, matchups=tuple(replace(it, first_seed=first_seed(it)) for it in wanted.matchups))
