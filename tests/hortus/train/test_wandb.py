"""The real client, offline or against a server on loopback. Nothing here reaches the service."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.hortus.train.kit import LAMPS, needs, save_checkpoint

pytestmark = needs("wandb", "wandb")


class Handler(BaseHTTPRequestHandler):
    """Knows one run, alice.1. One reply answers all the client's queries, as it takes what it asked for."""

    def do_POST(self):
        variables = json.loads(self.rfile.read(int(self.headers["Content-Length"]))).get("variables") or {}
        file = {"id": "f", "name": "checkpoint.safetensors", "url": f"{self.server.url}/file", "md5": "x"}
        file |= {"directUrl": file["url"], "sizeBytes": len(self.server.checkpoint)}
        run = {"id": "r", "name": "uid", "displayName": "alice.1", "state": "finished", "projectId": "1"}
        run |= {"sweepName": None, "fileCount": 1, "files": page_of([file])}
        found = [run] * (json.loads(variables.get("filters", "{}")) == {"display_name": "alice.1"})
        project = {"runCount": len(found), "runs": page_of(found), "run": run, "internalId": "1"}
        viewer = {"id": "u", "entity": "team", "username": "user", "email": "", "teams": page_of([])}
        schema = {f"{name}Type": {"fields": []} for name in ("Project", "Run")}  # Older clients ask.
        self.reply(json.dumps({"data": {"viewer": viewer, "project": project} | schema}).encode())

    def do_GET(self):
        self.reply(self.server.checkpoint)

    def reply(self, body):
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


def page_of(nodes):
    edges = [{"node": node, "cursor": "c"} for node in nodes]
    return {"edges": edges, "pageInfo": {"endCursor": None, "hasNextPage": False}}


@pytest.fixture
def service(project, tmp_path):
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.url = f"http://127.0.0.1:{server.server_port}"
        server.checkpoint = save_checkpoint(tmp_path / "another machine").read_bytes()
        threading.Thread(target=server.serve_forever, daemon=True).start()
        project.env = {name: value for name, value in project.env.items() if not name.startswith("WANDB_")}
        project.env |= {
            "HOME": str(tmp_path),
            "WANDB_BASE_URL": server.url,
            "WANDB_ERROR_REPORTING": "false",
        }
        yield server
        server.shutdown()


def test_a_checkpoint_is_fetched_by_its_runs_name(project, service):
    project.env["WANDB_API_KEY"] = "0" * 40
    line = "sim navigation builder=env env.max_ticks=2"
    assert project.json(line, "policy_uris=wandb://run/alice.1")["status"] == "finished"
    (pinned,) = project.root.glob(".hortus/policies/*")
    assert pinned.read_bytes() == service.checkpoint
    assert "no run of that name" in project.run(line, "policy_uris=wandb://run/bob", code=2).stderr


@needs("stable_baselines3", "train")
def test_a_training_logs_its_curves_and_its_checkpoint_when_asked(project, service):
    line = f"train {LAMPS} run=alice.2 total_timesteps=512 wandb=true"
    assert "wandb login" in project.run(line, code=2).stderr
    report = project.json(line, env={"WANDB_MODE": "offline"})
    (folder,) = project.root.glob(".hortus/training/*/wandb/offline-run-*")
    assert (folder / "files/checkpoint.safetensors").samefile(report["checkpoint"])
    assert b"train/loss" in next(folder.glob("*.wandb")).read_bytes()
