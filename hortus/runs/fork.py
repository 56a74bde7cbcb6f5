"""A fork is a copy of a run's first ticks, with their evidence, that goes on under a spec of its own."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import msgspec
from msgspec import UNSET, UnsetType
from msgspec.structs import replace

from bus import copy
from bus.connection.store import Store
from bus.copy import Contents
from bus.storage import catalogue, headers, log
from bus.storage.headers import Header
from contracts import ids
from contracts.encoding import plain_number
from contracts.errors import InvalidInput, alternatives
from contracts.log import Page
from contracts.records import Answered, Record
from contracts.spec import Agent, Limits, RunSpec
from contracts.stored_spec import Era, StoredSpec
from hortus.runs import copied_snapshots
from hortus.runs.handle import Handle, made_up_name
from hortus.spec.code_refs import code_of, rebuilt
from hortus.spec.pin import check_models, pin, with_policy_of
from hortus.spec.validate import checked_limits, user_errors
from workers.engine.projection import Projection
from workers.replay import rules_of
from workers.usercode.deadline import deadline
from workers.usercode.loader import Loader, world_of
from workers.usercode.stored_code import imports_of


def create_fork(
    parent: Handle, at_tick: int, *, name: str | None, limits: Limits | None, **changes: Any
) -> Handle:
    """Create the fork, for a resume to play. `changes` are the keywords of `_forked_spec`."""
    at_tick = plain_number(at_tick)
    header, name = parent.header(), made_up_name(parent.name) if name is None else name
    catalogue.require_run_name(name)
    limits = checked_limits(limits or header.limits)
    played = parent.spec()
    spec = _forked_spec(header, played, parent.load, at_tick=at_tick, **changes)
    check_models(spec, limits)
    fork = _copy(parent.store, header, name, at_tick=at_tick, played=played, spec=spec, limits=limits)
    return Handle(parent.backend, fork.uid, parent.load, stored_code=parent.stored_code)


def _forked_spec(
    parent: Header,
    spec: StoredSpec,
    load: Loader,
    *,
    at_tick: int,
    policy_uri: Any = None,
    seed: int | None = None,
    max_ticks: int | UnsetType | None = UNSET,
    world: Mapping[str, Any] | None = None,
) -> StoredSpec:
    if parent.driver:
        raise InvalidInput(
            "cannot_fork", f"{parent.name} is a {parent.kind}. Only a run of agents can be forked."
        )
    if not (isinstance(at_tick, int) and 0 <= at_tick <= parent.ticks):
        raise InvalidInput(
            "unknown_tick",
            f"{parent.name} has no tick {at_tick!r:.30} to fork at. Choose from 0 to {parent.ticks}.",
        )
    # One stand-in agent takes the new values through the same checks as those of any run.
    stand_in = RunSpec(
        agents=[Agent("any", policy="fake://" if policy_uri is None else policy_uri)],
        seed=spec.seed if seed is None else seed,
        max_ticks=spec.max_ticks if max_ticks is UNSET else max_ticks,
    )
    new = pin(stand_in, Limits()).spec
    if new.max_ticks is not None and new.max_ticks < at_tick:
        raise InvalidInput(
            "invalid_spec", f"max_ticks counts the {at_tick} ticks that are kept, so it cannot be less."
        )
    spec = replace(spec, seed=new.seed, max_ticks=new.max_ticks)
    if policy_uri is not None:
        spec = with_policy_of(spec, new)
    if world:
        spec = _with_world(spec, load, world)
    if world and not at_tick:
        with user_errors("The world cannot begin."), deadline(parent.limits.world_timeout_s):
            Projection("", spec, rules_of(spec, load))
    return spec


def _with_world(spec: StoredSpec, load: Loader, fields: Mapping[str, Any]) -> StoredSpec:
    with user_errors("The world cannot be changed."):
        current = world_of(spec, load)
        known = getattr(current, "__struct_fields__", ())
        for field in fields.keys() - set(known):
            raise InvalidInput("unknown_key", f"The world has no field {field}. {alternatives(field, known)}")
        with imports_of(current):
            config = code_of(rebuilt(replace(current, **fields))).config
    assert spec.world is not None
    return replace(spec, world=replace(spec.world, config=config))


def _copy(
    store: Store,
    parent: Header,
    name: str,
    *,
    at_tick: int,
    played: StoredSpec,
    spec: StoredSpec,
    limits: Limits,
) -> Header:
    """Store the fork, ready to be resumed. It has spent nothing. `played` is the spec that `spec` was made from."""
    whole = copy.read(store, parent.uid)
    length = log.length_after(store, whole.header, ticks=at_tick)
    kept, snapshots = _Kept(parent.uid), copied_snapshots.stored(store, parent.uid, until=length)
    beginning = Contents(
        header=msgspec.convert(
            headers.first_fields(
                parent.uid, name, limits, parent=parent.uid, schema_version=parent.schema_version
            ),
            Header,
        ),
        specs=[*whole.specs, replace(spec, past=_past(whole.specs[-1], at_tick))],
        holds=[],
        pages=kept.pages(whole.pages, length),
        inputs=(given for n, given in enumerate(whole.inputs, 1) if kept.has(ids.input_id(parent.uid, n))),
        records=kept.records(whole.records),
        texts=whole.texts,
        snapshots=copied_snapshots.handed_on(snapshots, old=played, new=spec, until=length),
    )
    return copy.write(store, name, copy.renamed(beginning, ids.new_uid()))


def _past(parent: StoredSpec, at_tick: int) -> tuple[Era, ...]:
    """The kept ticks must always be folded as they were played, whatever the fork changes."""
    eras = [*parent.past, Era(at_tick, parent.seed, parent.world)]
    last = next(place for place, era in enumerate(eras) if era.until_tick >= at_tick)
    return (*eras[:last], replace(eras[last], until_tick=at_tick)) if at_tick else ()


class _Kept:
    """Which requests are in the kept part of the log. Ids count up, so the last number of each series is enough."""

    def __init__(self, uid: str) -> None:
        self._ticks = ids.tick_id(uid, 0).rpartition("-")[0]
        self._last: dict[str, int] = {}

    def pages(self, pages: Iterable[Page], length: int) -> Iterator[Page]:
        for page in pages:
            if page.start.length >= length:
                return
            if page.end.length > length:
                page = replace(page, events=page.events[: length - page.start.length])
                page = replace(page, end=copy.end_of(page))
            for event in page.events:
                series, _, number = event.request_id.rpartition("-")
                self._last[series] = int(number)
            yield page

    def has(self, request_id: str) -> bool:
        series, _, number = ids.turn_of(request_id).rpartition("-")
        return int(number) <= self._last.get(series, -1)

    def records(self, records: Iterable[Record]) -> Iterator[Record]:
        awaited = {f"{series}-{number}" for series, number in self._last.items() if series != self._ticks}
        for record in records:
            if not awaited:
                return
            if self.has(record.turn.request_id):
                yield record
                if isinstance(record, Answered):
                    awaited.discard(record.turn.request_id)
