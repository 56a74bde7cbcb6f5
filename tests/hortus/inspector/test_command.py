"""Starting and stopping `hortus ui`."""

import shutil
import signal
import socket

from tests.hortus.inspector.inspecting import Inspector
from tests.support.gardens import PLAY


def test_it_serves_an_empty_directory_creates_nothing_and_stops_on_ctrl_c(project):
    ui = Inspector(project)
    assert f"{ui.origin}/" in ui.command.stdout
    assert ui.get("runs")["runs"] == []
    assert ui.get("machinery") == {"workers": [], "queues": []}
    assert ui.get("holds")["holds"] == []
    assert ui.ask("/api/run?run=demo").refusal == (404, "unknown_run")
    assert ui.ask("/api/decision?id=abc-0-0").refusal == (404, "unknown_request")
    assert list(project.root.iterdir()) == []

    ui.command.signal(signal.SIGINT)
    assert "Traceback" not in ui.command.wait(130).stderr


def test_it_follows_a_data_directory_that_is_deleted_and_made_again(project):
    ui = Inspector(project, "--data-dir", "my state")
    project.run(PLAY, "run=first", "--data-dir", "my state")
    assert ui.get("run", run="first")["status"] == "finished"
    assert ui.get("shell")["store_options"] == " --data-dir 'my state'"

    shutil.rmtree(project.root / "my state")
    assert ui.get("runs")["runs"] == []
    project.run(PLAY, "run=second", "--data-dir", "my state")
    assert [each["run"] for each in ui.get("runs")["runs"]] == ["second"]


def test_a_port_in_use_is_told_with_its_remedy(project):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        refused = project.run(f"ui --port {taken.getsockname()[1]}", code=2)
    assert "is in use" in refused.stderr
    assert "--port 0" in refused.stderr


def test_a_number_that_is_no_port_is_a_mistake(project):
    assert "Traceback" not in project.run("ui --port 70000", code=2).stderr


def test_a_redis_that_goes_away_is_told(project, server):
    ui = Inspector(project)
    assert ui.get("runs")["runs"] == []
    server.kill()
    assert ui.ask("/api/runs").refusal == (503, "store_away")
    assert "Cannot use the Redis" in project.run("ui --port 0", code=2).stderr
