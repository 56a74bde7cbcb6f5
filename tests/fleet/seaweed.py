"""A real S3-compatible store on loopback ports, with made-up keys."""

import json
import os
import select
import shutil
import socket
import socketserver
import subprocess
import threading
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path

import pytest

from tests.fleet.nodes import LOOPBACK, free_port
from tests.support.waiting import DEADLINE_S, wait_until

BUCKET, KEY_ID, SECRET = "runs", "MADEUPKEYID", "made-up-secret-of-the-tests"


def find_weed():
    """On PATH, or in the cache of `.ci/setup.d`. Without it the test is skipped, or fails if CI is set."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "hortus-ci"
    program = shutil.which("weed") or max(cache.glob("seaweedfs*/env/bin/weed"), default=None)
    if not (program and find_spec("obstore")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("SeaweedFS or the extra s3 is not installed.")
    return program


def with_keys(env, key_id=KEY_ID, secret=SECRET):
    """The tester's own account is left out. With keys given, no client looks for a machine's role."""
    plain = {name: value for name, value in env.items() if not name.startswith("AWS_")}
    keys = {"AWS_ACCESS_KEY_ID": key_id, "AWS_SECRET_ACCESS_KEY": secret}
    return plain | keys | {"NO_PROXY": LOOPBACK, "no_proxy": LOOPBACK}


def remove_sockets(ports):
    """SeaweedFS has one in /tmp for each port, and leaves them when it is killed."""
    for port in ports:
        for path in Path("/tmp").glob(f"seaweedfs-*-{port}.sock"):
            path.unlink(missing_ok=True)


class Seaweed:
    """It has one bucket. Its user is no administrator, so a write does not make a missing one."""

    def __init__(self, folder):
        self._weed, self._folder = find_weed(), folder
        user = {"name": "ann", "credentials": [{"accessKey": KEY_ID, "secretKey": SECRET}]}
        users = {"identities": [user | {"actions": ["Read", "Write", "List"]}]}
        (folder / "users.json").write_text(json.dumps(users))
        for _ in range(3):  # Another process may take a port between its choice and its use.
            self._start()
            try:
                wait_until(
                    lambda: self._process.poll() is not None or self._takes_a_write(), "SeaweedFS serves"
                )
            except BaseException:
                self.close()
                raise
            if self._process.poll() is None:
                return
            self.close()
        raise AssertionError(f"SeaweedFS does not start:\n{(folder / 'log').read_text()[-3000:]}")

    def sizes(self, prefix):
        """Of each object, by its path."""
        return {each["path"]: each["size"] for each in self.client.list(prefix).collect()}

    def read(self, path):
        return bytes(self.client.get(path).bytes())

    def close(self):
        self._process.kill()
        self._process.wait()
        remove_sockets(self._ports.values())

    def _start(self):
        from obstore.store import S3Store

        parts = ("master", "volume", "filer", "s3")
        self._ports = {f"{part}.port{kind}": free_port() for part in parts for kind in ("", ".grpc")}
        settings = {"dir": ".", "ip": LOOPBACK, "ip.bind": LOOPBACK, "master.telemetry": "false"}
        settings |= {"master.peers": "none", "master.volumeSizeLimitMB": 64, "volume.max": 50}
        settings |= {"s3": "true", "s3.config": "users.json", "s3.port.iceberg": 0}
        words = [f"-{name}={value}" for name, value in (settings | self._ports).items()]
        with (self._folder / "log").open("w") as log:
            self._process = subprocess.Popen(
                [self._weed, "server", *words], cwd=self._folder, env={}, stdout=log, stderr=log
            )
        self.port = self._ports["s3.port"]
        self.client = S3Store(
            BUCKET,
            endpoint=f"http://{LOOPBACK}:{self.port}",
            access_key_id=KEY_ID,
            secret_access_key=SECRET,
            client_options={"allow_http": True},
        )

    def _takes_a_write(self):
        from obstore.exceptions import BaseError

        with suppress(OSError, BaseError, subprocess.TimeoutExpired):
            socket.create_connection((LOOPBACK, self.port), DEADLINE_S).close()
            master = f"-master={LOOPBACK}:{self._ports['master.port']}.{self._ports['master.port.grpc']}"
            order = f"s3.bucket.create -name {BUCKET}\n".encode()
            subprocess.run(
                [self._weed, "shell", master], input=order, env={}, capture_output=True, timeout=60
            )
            return self.client.put("ready", b"ready")


class Link(socketserver.ThreadingTCPServer):
    """The way to the store. While `is_cut`, it hangs up on every request."""

    daemon_threads = True

    def __init__(self, port):
        super().__init__((LOOPBACK, 0), _Relay)
        self.target, self.is_cut = port, False
        self.endpoint = f"http://{LOOPBACK}:{self.server_address[1]}"
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def close(self):
        self.shutdown()
        self.server_close()


class _Relay(socketserver.BaseRequestHandler):
    def handle(self):
        with suppress(OSError), socket.create_connection((LOOPBACK, self.server.target)) as store:
            while True:
                (sender, *_), _, _ = select.select([self.request, store], [], [])
                if not (data := sender.recv(1 << 20)) or self.server.is_cut:
                    return
                (store if sender is self.request else self.request).sendall(data)
