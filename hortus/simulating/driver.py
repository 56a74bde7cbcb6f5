"""The driver of `hortus sim`."""

from collections.abc import Mapping
from typing import ClassVar

from msgspec.structs import replace

from contracts.encoding import Strict
from contracts.errors import InvalidInput
from hortus.driving import Report, Session
from hortus.handle import Handle
from hortus.simulating import episodes, summary
from hortus.simulating.plan import Matchup, Plan
from workers.supervisor import ROLES


class Sim(Strict, frozen=True):
    kind: ClassVar[str] = "sim"
    roles: ClassVar[tuple[str, ...]] = ROLES

    matchups: tuple[Matchup, ...]
    at_once: int | None

    def drive(self, session: Session) -> None:
        episodes.play(session, Plan(self.matchups), self.at_once)

    def changed(self, settings: Mapping[str, str], run: Handle) -> "Sim":
        if others := settings.keys() - {"accept_code"}:
            raise InvalidInput(
                "unknown_key",
                f"{run.name} takes only limits, as in limits.usd=5, not {', '.join(sorted(others))}. "
                "For other episodes, start another sim.",
            )
        limits = run.header().limits
        return replace(
            self, matchups=tuple(replace(each, spec=each.spec.repinned(limits)) for each in self.matchups)
        )

    def report(self, run: Handle) -> Report:
        return summary.report(run.store, run.header(), Plan(self.matchups))
