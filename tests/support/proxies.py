"""A proxy in front of a test's own Redis, which can lose replies, refuse requests and be slow."""

import select
import socket
import socketserver
import threading
import time
from contextlib import suppress
from math import inf

from bus.connection.scripts import _script


def runs_script(name, request):
    sha, source = _script(name, for_run=True)
    return sha.encode() in request or source.encode() in request


class Proxy(socketserver.ThreadingUnixStreamServer):
    """`swallows(request, reply)` is asked once the server has carried a request out.

    hangs_up: whether a client whose reply is swallowed loses its connection, or is left waiting.
    refuses: is asked as a request comes in. If it says yes, the connection is cut.
    bytes_per_s: how fast requests are passed on.
    swallowed: the requests whose replies were lost.
    """

    daemon_threads = True

    def __init__(self, server):
        path = server.folder / "proxy"
        super().__init__(str(path), _Relay)
        self.url, self.target = f"unix://{path}", str(server.socket)
        self.swallows = lambda request, reply: False
        self.refuses = lambda request: False
        self.bytes_per_s = inf
        self.hangs_up = True
        self.swallowed = []
        self._lock = threading.Lock()
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def loses(self, request, reply):
        with self._lock:
            if lost := not reply.startswith(b"-") and self.swallows(request, reply):
                self.swallowed.append(request)
            return lost

    def close(self):
        self.shutdown()
        self.server_close()


class _Relay(socketserver.BaseRequestHandler):
    def handle(self):
        client, request = self.request, b""
        with suppress(OSError), socket.socket(socket.AF_UNIX) as server:
            server.connect(self.server.target)
            while True:
                (sender, *_), _, _ = select.select([client, server], [], [])
                if not (data := sender.recv(1 << 20)):
                    return
                if sender is client:
                    request += data
                    if self.server.refuses(request):
                        return
                    time.sleep(len(data) / self.server.bytes_per_s)
                    server.sendall(data)
                elif request and self.server.loses(request, data):
                    while not self.server.hangs_up and client.recv(1 << 20):
                        pass
                    return
                else:
                    request = b""
                    client.sendall(data)
