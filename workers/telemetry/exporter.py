"""Passes spans to the OpenTelemetry SDK, which sends them from its own thread."""

import os
import threading
import time
from collections.abc import Iterable, Sequence
from hashlib import sha256
from math import inf

from opentelemetry import trace
from opentelemetry.context import Context
from opentelemetry.sdk.resources import OTELResourceDetector, Resource
from opentelemetry.sdk.trace import ReadableSpan, TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor, SpanExporter, SpanExportResult
from opentelemetry.sdk.trace.id_generator import IdGenerator
from opentelemetry.sdk.trace.sampling import Decision

from workers.telemetry.spans import Span

_DELAY_MS = 500  # Sooner than the SDK's default, so that little is left to send at the end.
_MOST_QUEUED = 20_000  # A large tick's spans come all at once.
_SILENCE_S = 1
_MOST_FLUSH_S = 10
_SAMPLED = trace.TraceFlags(trace.TraceFlags.SAMPLED)


class Exporter:
    def __init__(self, exporters: Sequence[SpanExporter], role: str) -> None:
        ours = Resource.create({"service.name": "hortus", "hortus.role": role, "process.pid": os.getpid()})
        self._ids = _GivenIds()
        self._provider = TracerProvider(
            resource=ours.merge(OTELResourceDetector().detect()),
            id_generator=self._ids,
            shutdown_on_exit=False,
        )
        self._exporters = list(map(_Watched, exporters))
        for exporter in self._exporters:
            processor = BatchSpanProcessor(
                exporter,
                max_queue_size=None if os.environ.get("OTEL_BSP_MAX_QUEUE_SIZE") else _MOST_QUEUED,
                schedule_delay_millis=None if os.environ.get("OTEL_BSP_SCHEDULE_DELAY") else _DELAY_MS,
            )
            self._provider.add_span_processor(processor)
        self._tracer = self._provider.get_tracer("hortus")

    def samples(self, request_id: str) -> bool:
        """Whether to trace a request. The sampler is asked about the root span, so that all workers agree."""
        verdict = self._provider.sampler.should_sample(Context(), _id(request_id, size=16), "")
        return verdict.decision is Decision.RECORD_AND_SAMPLE

    def send(self, spans: Iterable[Span]) -> None:
        for span in spans:
            self._ids.trace_id, self._ids.span_id = _id(span.request_id, size=16), _id(span.key, size=8)
            context = Context()
            if span.key != span.request_id:
                root = trace.SpanContext(self._ids.trace_id, _id(span.request_id, size=8), True, _SAMPLED)
                context = trace.set_span_in_context(trace.NonRecordingSpan(root), context)
            calls_model = "gen_ai.request.model" in span.attributes
            kind = trace.SpanKind.CLIENT if calls_model else trace.SpanKind.INTERNAL
            started = self._tracer.start_span(
                span.name, context, kind, span.attributes, start_time=int(1e9 * span.start)
            )
            if "error.type" in span.attributes:
                started.set_status(trace.StatusCode.ERROR)
            started.end(int(1e9 * span.end))

    def close(self) -> None:
        """Flushes the spans, but gives up if the collector stops answering. The SDK would wait half a minute."""
        flushing = threading.Thread(target=self._provider.shutdown, daemon=True)
        flushing.start()
        give_up_at = time.monotonic() + _MOST_FLUSH_S
        while flushing.is_alive() and time.monotonic() < give_up_at:
            if any(time.monotonic() - each.unanswered_since > _SILENCE_S for each in self._exporters):
                return
            flushing.join(0.01)


class _Watched(SpanExporter):
    """Wraps an exporter, and records since when its collector has not accepted any spans."""

    def __init__(self, exporter: SpanExporter) -> None:
        self._exporter = exporter
        self.unanswered_since = inf

    def export(self, spans: Sequence[ReadableSpan]) -> SpanExportResult:
        self.unanswered_since = min(self.unanswered_since, time.monotonic())
        result = self._exporter.export(spans)
        if result is SpanExportResult.SUCCESS:
            self.unanswered_since = inf
        return result

    def shutdown(self) -> None:
        self._exporter.shutdown()


class _GivenIds(IdGenerator):
    trace_id = span_id = 0

    def generate_trace_id(self) -> int:
        return self.trace_id

    def generate_span_id(self) -> int:
        return self.span_id


def _id(text: str, *, size: int) -> int:
    return int.from_bytes(sha256(text.encode()).digest()[:size])
