"""One structlog JSON line per operation, in a file of the run's. No prompts, reasoning or secrets."""

from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

import structlog

from bus.commit import Receipt
from bus.storage.headers import Header
from contracts.encoding import encode
from contracts.holds import Hold
from contracts.records import Record
from workers.run_files import RunFiles


class _Lines(list[bytes]):
    """A logger that collects, so that a batch is one write and no other worker's lines land inside it."""

    info = list.append


class LogWriter:
    def __init__(self, data_dir: Path, component: str) -> None:
        self._data_dir = data_dir
        self._component = component
        self._lines = _Lines()
        self._log = structlog.BoundLogger(self._lines, [lambda _logger, _level, entry: encode(entry)], {})

    def write(self, run: Header, receipt: Receipt, holds: Iterable[Hold]) -> None:
        timestamp = datetime.now(UTC).isoformat(timespec="milliseconds")
        for record in receipt.recorded:
            self._line(timestamp, run, record.operation, *record.outcome, record)
        for record in receipt.repeated:
            self._line(timestamp, run, record.operation, "repeat", None, record)
        for hold in holds:
            self._line(timestamp, run, "hold", hold.kind, hold.code, request_id=hold.request_id)
        if self._lines:
            # The store has the evidence, so a full disk costs these lines and must not cost the run.
            with suppress(OSError), RunFiles(self._data_dir, run).open("jsonl") as file:
                file.write(b"\n".join(self._lines) + b"\n")
            self._lines.clear()

    def _line(
        self,
        timestamp: str,
        run: Header,
        operation: str,
        outcome: str,
        error_code: str | None,
        record: Record | None = None,
        request_id: str | None = None,
    ) -> None:
        self._log.info(
            timestamp=timestamp,
            run=run.name,
            tick=record.turn.tick if record else run.ticks,
            agent=record.turn.actor_id if record else None,
            request_id=record.turn.request_id if record else request_id,
            component=self._component,
            operation=operation,
            outcome=outcome,
            duration_ms=record.duration_ms if record else 0,
            error_code=error_code,
        )
