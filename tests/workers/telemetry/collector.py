"""An OTLP/HTTP receiver on loopback."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest


class Span(NamedTuple):
    proto: object
    attributes: dict
    resource: dict


class Collector(ThreadingHTTPServer):
    """While `answers` is clear, it takes requests and says nothing."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.bodies, self.answers = [], threading.Event()
        self.answers.set()
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def spans(self):
        return [
            Span(span, _plain(span.attributes), _plain(part.resource.attributes))
            for body in self.bodies
            for part in ExportTraceServiceRequest.FromString(body).resource_spans
            for scope in part.scope_spans
            for span in scope.spans
        ]

    def traces(self):
        """The spans of each request_id."""
        found = {}
        for span in self.spans():
            found.setdefault(span.attributes["hortus.request_id"], []).append(span)
        return found

    def handle_error(self, request, client_address):
        """Workers hang up on a collector that is silent."""

    def close(self):
        self.answers.set()
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        self.server.bodies.append(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.answers.wait()
        self.send_response(200 if self.path == "/v1/traces" else 404)
        self.send_header("Content-Length", "0")
        self.end_headers()

    def log_message(self, *_):
        pass


def _plain(attributes):
    return {pair.key: getattr(pair.value, pair.value.WhichOneof("value")) for pair in attributes}
