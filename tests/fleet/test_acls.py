"""A user with just the rules that the docs give, and users with less."""

import re
from importlib.resources import files
from pathlib import Path

import pytest

from bus.connection.location import ACL_RULES, Location
from contracts.errors import InvalidInput
from tests.fleet.nodes import PASSWORD
from tests.support.gardens import PLAY
from tests.workers.executor.desks import Desk


@pytest.fixture
def node(start_node):
    return start_node()


def test_the_rules_are_enough_for_a_runs_whole_life(project, node, calm_digest):
    project.env["HORTUS_REDIS_URL"] = f"redis://{node.add_user()}{node.address}"
    assert project.json(PLAY, "run=a")["digest"] == calm_digest
    assert project.json("fork a --at-tick 2 --run b")["digest"] == calm_digest
    project.run("export b b.hortus")
    project.run("rm b")
    project.run("import b.hortus")
    assert project.summary("b")["digest"] == calm_digest

    desk = Desk(project)
    desk.start().wait(0)
    assert len(desk.calls()) == 1
    # It asks how the server is set up, and goes on without an answer.
    assert {denial["object"] for denial in node.client.acl_log(100)} <= {"config|get"}


def test_the_docs_give_these_rules():
    assert ACL_RULES in (Path(__file__).parents[2] / "docs/reference/deployment.md").read_text()


@pytest.mark.parametrize(
    "rules",
    [f"{ACL_RULES} -@write", f"{ACL_RULES} -@scripting", "~hortus:* +@all", "~other:* &* +@all"],
    ids=["no writes", "no scripts", "no channels", "other keys"],
)
def test_a_lesser_user_is_given_the_rules_before_anything_is_written(project, node, rules):
    refused = project.run(PLAY, f"--redis-url=redis://{node.add_user(rules)}{node.address}", code=2)
    assert ACL_RULES in refused.stderr
    assert PASSWORD not in refused.stderr
    assert node.client.keys() == []


def test_the_lack_of_any_command_that_a_script_uses_is_found_at_the_start(node):
    """Redis does not undo half a script, so a refusal in the middle of one would tear a commit."""
    scripts = "".join(script.read_text() for script in (files("bus") / "lua").iterdir())
    for command in set(re.findall(r'(?:call|in_parts)\("([A-Z]+)"', scripts)):
        user = node.add_user(f"{ACL_RULES} -{command}")
        with pytest.raises(InvalidInput, match=f"(?i){command}"):
            Location(redis_url=f"redis://{user}{node.address}").open()


@pytest.mark.parametrize(
    ("start", "remedy"),
    [
        ("redis://ann:shut-sesame", "Check the user and the password"),
        ("redis+cluster://ann:shut-sesame", "Check the user and the password"),
        ("redis://ann:sesame/sesame", "%2F"),
    ],
)
def test_a_wrong_password_gets_a_remedy_and_is_not_shown(project, node, start, remedy):
    node.add_user()
    refused = project.run(PLAY, f"--redis-url={start}@{node.address}", code=2)
    assert remedy in refused.stderr
    assert "sesame" not in refused.stdout + refused.stderr
