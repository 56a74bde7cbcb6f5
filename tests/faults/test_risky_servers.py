"""A user's Redis that cannot keep the promises is used, with a warning that says what is at risk."""

import pytest

PLAY = "play navigation env.max_ticks=1 --json"


@pytest.mark.parametrize(
    ("setting", "value", "risk", "remedy"),
    [
        ("maxmemory-policy", "allkeys-lru", "destroy runs", "noeviction"),
        ("appendonly", "no", "if it restarts", "appendonly yes"),
        ("appendfsync", "everysec", "power cut", "appendfsync always"),
    ],
)
def test_a_risky_setting_gets_one_warning(project, server, setting, value, risk, remedy):
    server.client.config_set(setting, value)
    play = project.run(PLAY)
    (warning,) = [line for line in play.stderr.splitlines() if line.startswith("Warning")]
    assert risk in warning
    assert remedy in warning
    assert play.json["status"] == "finished"


def test_a_server_that_hides_its_settings_is_told_what_they_should_be(project, server):
    server.client.execute_command("ACL", "SETUSER", "default", "-config")
    assert "noeviction" in project.run(PLAY).stderr


def test_a_standing_worker_warns_too(project, server):
    server.client.config_set("appendonly", "no")
    project.start("worker agent").wait_to_say("does not persist")


def test_a_sound_server_gets_no_warning(project, server):
    assert "Warning" not in project.run(PLAY).stderr
