"""`rediss://`, with an authority that lives as long as these tests."""

import subprocess

import pytest
from redis.crc import REDIS_CLUSTER_HASH_SLOTS

from tests.fleet.nodes import CLUSTERED, LOOPBACK
from tests.support.gardens import PLAY
from tests.support.waiting import wait_until

NEW_KEY = "-newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes"


@pytest.fixture(scope="module")
def files(tmp_path_factory, heavy):
    """The authority `ours` signs `here` and `elsewhere`. The authority `theirs` signs nothing."""
    folder = tmp_path_factory.mktemp("certificates")

    def openssl(line):
        subprocess.run(["openssl", *line.split()], cwd=folder, check=True, capture_output=True)

    for name in ("ours", "theirs"):
        usage = "-addext keyUsage=critical,keyCertSign"
        openssl(f"req -x509 {NEW_KEY} {usage} -subj /CN={name} -keyout {name}.key -out {name}.pem")
    for name, bears in (("here", f"IP:{LOOPBACK}"), ("elsewhere", "DNS:elsewhere.invalid")):
        (folder / "extensions").write_text(f"subjectAltName={bears}\nauthorityKeyIdentifier=keyid\n")
        openssl(f"req {NEW_KEY} -subj /CN={name} -keyout {name}.key -out request")
        openssl(
            f"x509 -req -in request -CA ours.pem -CAkey ours.key -set_serial 1 -extfile extensions -out {name}.pem"
        )
    return folder


def tls(files, name="here", *, clients="no"):
    return {
        "tls-cert-file": files / f"{name}.pem",
        "tls-key-file": files / f"{name}.key",
        "tls-ca-cert-file": files / "ours.pem",
        "tls-auth-clients": clients,
    }


def test_a_run_plays_on_a_server_that_wants_a_clients_certificate(project, start_node, files, calm_digest):
    node = start_node(tls(files, clients="yes"), tls=True)
    url = f"rediss://{node.address}?ssl_ca_certs={files}/ours.pem"
    assert "rediss://" in project.run(PLAY, "--redis-url", url, code=2).stderr

    url += f"&ssl_certfile={files}/here.pem&ssl_keyfile={files}/here.key"
    assert project.json(PLAY, "--redis-url", url)["digest"] == calm_digest


def test_a_run_plays_on_a_cluster_with_tls(project, start_node, files, calm_digest):
    node = start_node(tls(files) | CLUSTERED | {"tls-cluster": "yes"}, tls=True)
    node.client.execute_command("CLUSTER", "ADDSLOTSRANGE", 0, REDIS_CLUSTER_HASH_SLOTS - 1)
    wait_until(lambda: "cluster_state:ok" in node.client.execute_command("CLUSTER", "INFO"), "it serves")

    url = f"rediss+cluster://{node.address}?ssl_ca_certs={files}"
    assert "not trusted" in project.run(PLAY, "--redis-url", f"{url}/theirs.pem", code=2).stderr
    assert project.json(PLAY, "--redis-url", f"{url}/ours.pem")["digest"] == calm_digest


@pytest.mark.parametrize(
    ("certificate", "options"),
    [("here", ""), ("here", "?ssl_ca_certs=theirs.pem"), ("elsewhere", "?ssl_ca_certs=ours.pem")],
    ids=["no authority", "another authority", "another host"],
)
def test_a_bad_certificate_is_the_users_to_mend(project, start_node, files, certificate, options):
    node = start_node(tls(files, certificate), tls=True)
    refused = project.run(PLAY, f"--redis-url=rediss://{node.address}{options}", cwd=files, code=2)
    assert "its certificate is not trusted" in refused.stderr
    assert "ssl_ca_certs=FILE" in refused.stderr
    assert node.client.keys() == []


def test_a_plain_url_for_a_server_with_tls_is_pointed_to_rediss(project, start_node, files):
    node = start_node(tls(files), tls=True)
    assert "rediss://" in project.run(PLAY, f"--redis-url=redis://{node.address}", code=2).stderr
