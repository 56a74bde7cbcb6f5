"""Sets up tracing from the standard OTEL_* variables. OpenTelemetry is imported only if they ask for traces."""

import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

from bus.commit import Receipt
from bus.connection.store import Store
from bus.storage.headers import Header
from contracts import ids
from contracts.holds import Hold
from workers.loop.committer import Report

if TYPE_CHECKING:
    from importlib.metadata import EntryPoint

_OTLP = {"http/protobuf": "otlp_proto_http", "grpc": "otlp_proto_grpc"}
_PACKAGES = {"otlp_proto_grpc": "opentelemetry-exporter-otlp-proto-grpc"}


@contextmanager
def traced(report: Report, store: Store, role: str) -> Iterator[Report]:
    """Yields `report`, wrapped to export spans too if tracing is on. Leaving the block flushes them."""
    names = _wanted_exporters()
    if warning := trace_obstacle():
        print(f"Warning: {warning}", file=sys.stderr)
    if warning or not names:
        yield report
        return

    from workers.telemetry.exporter import Exporter
    from workers.telemetry.spans import SpanBuilder

    try:
        exporter = Exporter([_installed()[name].load()() for name in names], role)
    except Exception as error:  # A mistake in these settings must not stop the workers.
        print(f"Warning: No traces are sent: {error}. Check the OTEL_* variables.", file=sys.stderr)
        yield report
        return
    builder = SpanBuilder(store)

    def report_and_trace(run: Header, receipt: Receipt, holds: Sequence[Hold]) -> None:
        report(run, receipt, holds)
        sampled = [
            record for record in receipt.recorded if exporter.samples(ids.turn_of(record.turn.request_id))
        ]
        exporter.send(builder.spans(run, sampled))

    try:
        yield report_and_trace
    finally:
        exporter.close()


def trace_obstacle() -> str | None:
    """Returns the reason why the requested traces cannot be sent, or None."""
    names = _wanted_exporters()
    installed = _installed() if names else {}
    for name in names:
        if name in installed:
            continue
        if name in ("otlp_proto_http", "console"):
            remedy = "Install the extra: pip install 'hortus[otel]'"
        elif name in _PACKAGES:
            remedy = f"Set OTEL_EXPORTER_OTLP_PROTOCOL=http/protobuf, or: pip install {_PACKAGES[name]}"
        else:
            remedy = "Check OTEL_TRACES_EXPORTER and OTEL_EXPORTER_OTLP_PROTOCOL."
        return (
            f"The OTEL_* variables ask for traces, but none are sent: there is no exporter {name}. {remedy}"
        )
    return None


def _wanted_exporters() -> list[str]:
    default = "otlp" if _otlp_setting("ENDPOINT") else "none"
    names = [name.strip() for name in (_setting("OTEL_TRACES_EXPORTER") or default).split(",")]
    if _setting("OTEL_SDK_DISABLED") == "true" or "none" in names:
        return []
    protocol = _otlp_setting("PROTOCOL") or "http/protobuf"
    return [_OTLP.get(protocol, protocol) if name == "otlp" else name for name in names if name]


def _otlp_setting(name: str) -> str:
    return _setting(f"OTEL_EXPORTER_OTLP_TRACES_{name}") or _setting(f"OTEL_EXPORTER_OTLP_{name}")


def _setting(variable: str) -> str:
    return os.environ.get(variable, "").strip().lower()


def _installed() -> "dict[str, EntryPoint]":
    from importlib.metadata import entry_points

    return {each.name: each for each in entry_points(group="opentelemetry_traces_exporter")}
