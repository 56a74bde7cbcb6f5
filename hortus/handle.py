"""The handle on a run, as Hortus itself holds one. Each answer comes from the store as it is now.

Users get `hortus.Run` instead, which shows only what is kept for good.
"""

import secrets
import time
from collections.abc import Iterator, Mapping
from typing import Any

import msgspec
from msgspec.structs import replace

from bus import log, members, queues, runs
from bus.header import ENDED, Header
from contracts import ids
from contracts.encoding import storable
from contracts.errors import InvalidInput
from contracts.messages import WorldEvent
from contracts.pinned import PinnedSpec
from contracts.spec import Limits
from hortus import pinning, reports
from hortus.checking import checked_limits, users_mistakes
from hortus.driving import Driver
from hortus.reports import Replay, Summary
from hortus.sites import Site, driver_of
from hortus.watching import Serving
from workers import code, settling
from workers.engine.projection import Projection
from workers.engine.rules import Rules
from workers.projecting import project, project_until, replay, rules_of
from workers.resuming import Changes

_POLL_S = 0.05


def made_up_name(label: str) -> str:
    return f"{label[:40]}-{secrets.token_hex(3)}"


def require_revision(run: Header, at: int | None) -> None:
    if at is not None and not 0 <= at <= run.world_revision:
        raise InvalidInput(
            "unknown_revision", f"{run.name} has the revisions 0 to {run.world_revision}, not {at}."
        )


class Handle:
    def __init__(self, site: Site, uid: str, load: code.Loader = code.load) -> None:
        self.site, self.store, self.uid, self.load = site, site.store, uid, load
        self.name = self.header().name

    def header(self) -> Header:
        return runs.require(self.store, self.uid)

    def spec(self) -> PinnedSpec:
        return runs.read_spec(self.store, self.uid, self.header().generation)

    def rules(self, spec: PinnedSpec) -> Rules:
        return rules_of(spec, self.load)

    def driver(self) -> Driver | None:
        """None also for one that came from an archive, and may not be loaded yet."""
        spec = self.spec()
        return None if spec.needs_consent else driver_of(self.name, spec)

    def summary(self) -> Summary:
        return reports.summary(self.store, self.header())

    def projection(self) -> Projection:
        spec = self.spec()
        with users_mistakes("The log cannot be folded."):
            if code.changed_files(spec):  # Its snapshots are the old code's.
                return replay(self.store, self.header(), spec, self.rules(spec))
            return project(self.store, self.uid, spec, self.rules(spec))

    def replay(self, at: int | None = None) -> Replay:
        spec, run = self.spec(), self.header()
        require_revision(run, at)
        with users_mistakes("The log cannot be folded."):
            if at is None or at == run.world_revision:
                projection = replay(self.store, run, spec, self.rules(spec))
            else:
                projection = project_until(self.store, run, spec, self.rules(spec), world_revision=at)
        return Replay.of(self.name, projection)

    def events(self, *, after: str | None = None, follow: bool = False) -> Iterator[WorldEvent]:
        length = 0 if after is None else ids.length_at(after)
        if length is None or (after and ids.uid_of(after) != self.uid) or length > self.header().length:
            raise InvalidInput("unknown_event", f"{self.name} has no event with the id {after}.")
        return self._events(length, follow=follow)

    def resume(
        self,
        serving: Serving,
        *,
        accept_code: bool = False,
        limits: Limits | None = None,
        spec: PinnedSpec | None = None,
        settings: Mapping[str, str] | None = None,
    ) -> None:
        run, stored = self.header(), self.spec()
        trusted = replace(stored, needs_consent=False) if accept_code else stored
        driver = driver_of(self.name, trusted)
        limits = limits and checked_limits(limits)
        if driver:
            settings = {**(settings or {}), **({"accept_code": "true"} if accept_code else {})}
            spec = pinning.with_driver(trusted, driver.changed(settings, self)) if settings else spec
        elif settings:
            raise InvalidInput(
                "unknown_key",
                f"{self.name} takes only limits, as in limits.usd=5, not {', '.join(settings)}.",
            )
        elif run.status in ENDED:
            if trusted != stored:
                runs.replace_spec(self.store, run, trusted)
            return
        elif accept_code and spec is None:
            spec = pinning.repin(stored, limits or run.limits)
        if spec is not None:
            spec = replace(spec, past=stored.past)
        pinning.check_models(stored, limits or run.limits)
        changes = Changes(spec if spec != stored else None, limits if limits != run.limits else None)
        self.site.resume(self.uid, changes, serving)

    def pause(self) -> None:
        runs.stop(self.store, self.uid, "paused", "requested")
        while self.header().status == "paused":
            alive = {member.name for member in members.alive(self.store)}
            if not alive & queues.leaseholders(self.store, self.uid):
                return
            time.sleep(_POLL_S)

    def cancel(self) -> None:
        runs.stop(self.store, self.uid, "cancelled")

    def settle(self, hold_id: str, answer: settling.Answer, result: Any = None) -> None:
        if not isinstance(hold_id, str) or ids.uid_of(hold_id) != self.uid:
            raise settling.unknown_hold(f"{hold_id!s:.80}")
        value = msgspec.json.decode(storable(result, "The result", canonical=True))
        settling.settle(self.store, hold_id, answer, value)

    def _events(self, length: int, *, follow: bool) -> Iterator[WorldEvent]:
        while True:
            run = self.header()
            for at, event in log.events(self.store, self.uid, after=length, until=run.length):
                yield event.published(self.uid, at)
            length = max(length, run.length)
            if not follow or run.status != "running":
                return
            if self.summary().status == "interrupted" and self.header().length == length:
                return
            time.sleep(_POLL_S)
