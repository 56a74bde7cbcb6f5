"""Writes one structlog JSON line per operation to the run's log file. It logs no prompts, reasoning or secrets."""

import sys
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import cast

from bus.commit import Receipt
from bus.storage.headers import Header
from contracts.encoding import encode
from contracts.holds import Hold
from contracts.records import Record
from workers.run_files import RunFiles


class _Lines(list[bytes]):
    """A logger that buffers lines, so that a batch is one write and cannot interleave with another worker's."""

    info = list.append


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
    def __init__(self, data_dir: Path, component: str) -> None:
        self._data_dir = data_dir
        self._component = component
        self._lines = _Lines()
        self._log = _structlog().BoundLogger(self._lines, [lambda _logger, _level, entry: encode(entry)], {})

    def write(self, run: Header, receipt: Receipt, holds: Iterable[Hold]) -> None:
        timestamp = datetime.now(UTC).isoformat(timespec="milliseconds")

        def line(operation: str, outcome: str, code: str | None, source: Record | Hold) -> None:
            record = None if isinstance(source, Hold) else source
            self._log.info(
                timestamp=timestamp,
                run=run.name,
                tick=record.turn.tick if record else run.ticks,
                agent=record.turn.actor_id if record else None,
                request_id=source.request_id if isinstance(source, Hold) else source.turn.request_id,
                component=self._component,
                operation=operation,
                outcome=outcome,
                duration_ms=record.duration_ms if record else 0,
                error_code=code,
            )

        for record in receipt.recorded:
            line(record.operation, *record.outcome, record)
        for record in receipt.repeated:
            line(record.operation, "repeat", None, record)
        for hold in holds:
            line("hold", hold.kind, hold.code, hold)
        if self._lines:
            # The evidence is in the store, so a full disk may lose these lines but must not stop the run.
            with suppress(OSError), RunFiles(self._data_dir, run).open("jsonl") as file:
                file.write(b"\n".join(self._lines) + b"\n")
            self._lines.clear()
