"""`--redis-url`."""

import socket

import pytest

PLAY = "play navigation env.max_ticks=2 run=a"


def test_a_run_lives_on_the_users_server_and_no_other_is_started(project, own_redis):
    played = project.run(PLAY, "--redis-url", own_redis.url)
    assert f"hortus events a --redis-url {own_redis.url}" in played.stdout
    assert not (project.root / ".hortus/server").exists()
    assert project.json("runs") == []
    assert len(project.json("runs", env={"HORTUS_REDIS_URL": own_redis.url})) == 1


def test_the_users_own_keys_are_left_alone_and_rm_leaves_nothing_of_a_run(project, server):
    server.client.set("mine", "kept")
    project.run(PLAY)
    project.run("rm a")
    assert set(server.client.keys()) - {b"hortus:members"} == {b"mine"}


def test_a_password_is_used_and_never_shown(project, own_redis):
    own_redis.client.config_set("requirepass", "open-sesame")
    played = project.run(PLAY, f"--redis-url={own_redis.url}?password=open-sesame")
    refused = project.run(PLAY, f"--redis-url={own_redis.url}?password=shut-sesame", code=2)

    logs = [file.read_text() for file in project.root.glob(".hortus/logs/*")]
    assert "sesame" not in "".join([played.stdout, played.stderr, refused.stderr, *logs])


def test_a_url_that_other_programs_share_may_have_their_options(project, own_redis):
    options = "protocol=3&decode_responses=True&health_check_interval=1&encoding=utf-16"
    assert project.json(PLAY, f"--redis-url={own_redis.url}?{options}")["status"] == "finished"


@pytest.mark.parametrize("listens", [False, True], ids=["refusing", "silent"])
def test_a_server_that_cannot_be_reached_is_the_users_to_mend(project, listens):
    with socket.socket() as port:
        port.bind(("127.0.0.1", 0))
        if listens:
            port.listen()
        address = "{}:{}".format(*port.getsockname())
        refused = project.run(PLAY, f"--redis-url=redis://:sesame@{address}", code=2)

    assert address in refused.stderr
    assert "leave out --redis-url" in refused.stderr
    assert "sesame" not in refused.stderr
    assert list(project.root.iterdir()) == []


def test_a_url_of_another_kind_is_refused_with_the_kinds_that_work(cli):
    assert "redis://" in cli.run(PLAY, "--redis-url=my-server", code=2).stderr
