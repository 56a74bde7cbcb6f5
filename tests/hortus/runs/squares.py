"""A small driver: it sums squares that a tool works out, and notes each call in a file."""

from pathlib import Path
from typing import ClassVar

from msgspec.structs import replace

import hortus
from hortus.runs.driver import Driver, Report, Request, notes


@hortus.tool(effect="pure")
def square(number: int, diary: str) -> int:
    with Path(diary).open("a") as file:
        print(number, file=file)
    return number * number


class Squares(Driver, frozen=True):
    kind: ClassVar[str] = "squares"

    diary: str
    count: int
    pause_at: int | None = None

    def drive(self, context):
        numbers = range(self.pause_at or self.count)
        requests = [Request(f"n{n}", "square", {"number": n, "diary": self.diary}) for n in [*numbers, 0]]
        total = sum(result.value for result in context.call(requests, at_once=3))
        if self.pause_at:
            context.pause("tired")
        context.note(f"total{self.count}", "total", total)

    def with_settings(self, settings, run):
        return replace(self, count=int(settings["count"]), pause_at=None)

    def report(self, run):
        return Report(notes(run.store, run.uid, [f"total{self.count}"]), "")
