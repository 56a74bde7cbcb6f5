"""Who may ask. Every request goes to the test's own inspector; only its headers name others."""

import re
from importlib.resources import files

import pytest

from tests.hortus.inspector.inspecting import Inspector

ANSWER = '{"id": "abc-hold-1", "answer": "approved"}'


@pytest.mark.parametrize("host", ["other.test", "localhost.other.test", "192.0.2.1", "[", ""])
@pytest.mark.parametrize("path", ["/", "/api/runs", "/static/main.js"])
def test_a_foreign_host_is_refused(ui, host, path):
    assert ui.ask(path, Host=host).refusal == (403, "foreign_host")


@pytest.mark.parametrize("host", ["localhost", "localhost:8000", "127.0.0.1:8000", "[::1]:8000"])
def test_any_name_of_loopback_is_served_on_any_port_as_through_a_tunnel(ui, host):
    assert ui.ask("/api/runs", Host=host).status == 200


@pytest.mark.parametrize("origin", ["http://other.test", "http://127.0.0.1:1", "null"])
@pytest.mark.parametrize(("path", "body"), [("/api/runs", None), ("/api/settle", ANSWER)])
def test_a_foreign_origin_is_refused(ui, origin, path, body):
    assert ui.ask(path, body, Origin=origin).refusal == (403, "foreign_origin")


def test_a_change_is_a_post_that_names_its_origin(ui):
    assert ui.ask("/api/settle?id=abc-hold-1&answer=approved").status == 405
    assert ui.ask("/api/settle", ANSWER).refusal == (403, "foreign_origin")
    assert ui.ask("/api/settle", ANSWER, Origin=ui.origin).refusal == (404, "unknown_hold")


def test_another_site_may_link_to_a_page_but_not_ask_for_data(ui):
    assert ui.ask("/holds", Sec_Fetch_Site="cross-site").status == 200
    assert ui.ask("/api/holds", Sec_Fetch_Site="cross-site").refusal == (403, "foreign_origin")


@pytest.mark.parametrize("path", ["/", "/api/runs", "/static/main.js", "/nothing"])
def test_every_reply_has_a_strict_policy(ui, path):
    policy = ui.ask(path).headers["content-security-policy"]
    assert "default-src 'none'" in policy
    assert "frame-ancestors 'none'" in policy
    assert "unsafe" not in policy


def test_only_static_files_are_served(ui):
    assert (files("hortus.inspector") / "access.py").is_file()
    assert ui.ask("/static/../access.py").status == 404


def test_beyond_loopback_a_token_is_made_up_printed_once_and_needed(project):
    ui = Inspector(project, "--host", "0.0.0.0")
    token = re.search(r"token: (\S+)", ui.command.stdout)[1]
    assert ui.ask("/api/runs").refusal == (401, "no_token")
    assert ui.ask(f"/api/runs?token={token}").status == 401
    assert ui.ask("/api/settle", ANSWER, Origin=ui.origin).refusal == (401, "no_token")
    assert ui.ask("/").status == 401
    for wrong in ("", "token=", "token=%FF%C3%A9", f"token={token[:-1]}"):
        refused = ui.ask("/", wrong, Origin=ui.origin)
        assert (refused.status, "set-cookie" in refused.headers) == (401, False)

    admitted = ui.ask("//run?name=demo", f"token={token}", Origin=ui.origin)
    assert (admitted.status, admitted.headers["location"]) == (303, "/run?name=demo")
    assert "HttpOnly" in admitted.headers["set-cookie"]
    cookie = admitted.headers["set-cookie"].partition(";")[0]
    assert ui.ask("/api/runs", Cookie=cookie).status == 200
    assert ui.ask("/api/runs", Cookie=cookie, Host="192.0.2.1").status == 200
    assert ui.ask("/api/runs", Cookie=cookie, Host="other.test").status == 403
    assert ui.ask("/api/runs", Cookie=f"{cookie[:-1]}é").status == 401
    assert (ui.command.stdout + ui.command.stderr).count(token) == 1
