"""Writes one structlog JSON line per operation to the run's log file. It logs no prompts, reasoning or secrets."""

import sys
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import cast

import msgspec

from bus.commit import Receipt
from bus.storage.headers import Header
from contracts.holds import Hold
from contracts.records import Embedded, Record
from workers.run_files import RunFiles


class _Line(msgspec.Struct, gc=False):
    timestamp: str
    run: str
    tick: int
    agent: str | None
    request_id: str | None
    component: str
    operation: str
    outcome: str
    duration_ms: float
    error_code: str | None


def _structlog() -> ModuleType:
    """It imports rich if it can, for colours that we never use. That is a fifth of a worker's time to start."""
    if "rich" in sys.modules:
        return import_module("structlog")
    sys.modules["rich"] = cast(ModuleType, None)
    try:
        return import_module("structlog")
    finally:
        del sys.modules["rich"]


class LogWriter:
    """A commit's lines are one event and one write, so they cannot interleave with another worker's."""

    def __init__(self, data_dir: Path, component: str) -> None:
        self._data_dir = data_dir
        self._component = component
        structlog, as_lines = _structlog(), msgspec.json.Encoder().encode_lines
        self._log = structlog.BoundLogger(
            structlog.ReturnLogger(), [lambda *call: as_lines(call[2]["lines"])], {}
        )

    def write(self, run: Header, receipt: Receipt, holds: Iterable[Hold]) -> None:
        now, name, role = datetime.now(UTC).isoformat(timespec="milliseconds"), run.name, self._component

        def line(record: Record, outcome: str, code: str | None) -> _Line:
            turn = record.turn
            where = now, name, turn.tick, turn.actor_id, turn.request_id, role
            operation = "step" if getattr(record, "step", None) else record.operation
            return _Line(*where, operation, outcome, record.duration_ms, code)

        lines = [line(record, *record.outcome) for record in receipt.recorded if type(record) is not Embedded]
        lines += (line(record, "repeat", None) for record in receipt.repeated)
        lines += (
            _Line(now, name, run.ticks, None, it.request_id, role, "hold", it.kind, 0, it.code)
            for it in holds
        )
        if lines:
            # The evidence is in the store, so a full disk may lose these lines but must not stop the run.
            with suppress(OSError), RunFiles(self._data_dir, run).open("jsonl") as file:
                file.write(self._log.info(lines=lines))
