import pytest

from hortus import InvalidInput
from hortus.policies import FakeModel, RandomModel, resolve

POLICY = """
class Idle:
    async def decide(self, observation): ...

class Hasty:
    def choose(self, observation): ...
"""


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    (tmp_path / "mine.py").write_text(POLICY)


def test_built_in_schemes_give_instances():
    assert resolve("fake://") == FakeModel()
    assert resolve("fake://?latency_ms=500&jitter_ms=2.5") == FakeModel(latency_ms=500, jitter_ms=2.5)
    assert resolve("random://") == RandomModel()


@pytest.mark.parametrize("folder", ["my café", "~", "~x", "a+b", "50%20", "#1", "a:b", "me@work", "why?"])
def test_a_path_is_taken_literally(tmp_path, folder):
    (tmp_path / folder).mkdir()
    (tmp_path / folder / "p.py").write_text(f"{POLICY}\nIdle.folder = {folder!r}")
    assert resolve(f"python://{folder}/p.py:Idle").folder == folder
    assert resolve(f"python://{tmp_path}/{folder}/p.py:Idle").folder == folder


def test_a_tilde_that_names_no_folder_is_home(tmp_path):
    (tmp_path / "home").mkdir()
    (tmp_path / "home" / "p.py").write_text(POLICY)
    assert resolve("python://~/p.py:Idle").__name__ == "Idle"


@pytest.mark.parametrize(
    ("uri", "code", "says"),
    [
        ("faek://", "unknown_policy", "Did you mean fake://?"),
        ("fake", "unknown_policy", "Did you mean fake://?"),
        ("", "unknown_policy", "Choose from: fake://"),
        ("fake://latency_ms=5", "bad_policy_uri", "after a '?'"),
        ("fake://?latency=5", "unknown_policy_option", "Did you mean latency_ms?"),
        ("fake://?max_tokens=5", "unknown_policy_option", "max_tokens"),
        ("random://?seed=1", "unknown_policy_option", "There are none"),
        ("fake://?latency_ms=slow", "bad_policy_option", "Give a number"),
        ("fake://?latency_ms", "bad_policy_option", "Give a number"),
        ("fake://?latency_ms=-1", "bad_policy_option", "from 0"),
        ("fake://?jitter_ms=nan", "bad_policy_option", "from 0"),
        ("fake://?latency_ms=1&latency_ms=2", "bad_policy_option", "twice"),
        ("python://mine.py", "bad_policy_uri", "file.py:Class"),
        ("python://gone.py:Idle", "policy_file_missing", "gone.py"),
        ("python://.:Idle", "policy_file_missing", "no such file"),
        pytest.param(f"python://{'x' * 300}.py:Idle", "policy_file_missing", "cannot be read", id="long"),
        ("python://mine.py:Idel", "policy_class_missing", "Did you mean Idle?"),
        ("python://mine.py:Hasty", "policy_class_missing", "async def decide"),
    ],
)
def test_a_mistake_gets_its_cause_and_remedy(uri, code, says):
    with pytest.raises(InvalidInput) as raised:
        resolve(uri)
    assert raised.value.code == code
    assert says in raised.value.message


@pytest.mark.parametrize("line", ["1 / 0", "import no_such_module", "def (", "raise SystemExit(3)"])
def test_a_failed_import_names_the_users_line(tmp_path, line):
    (tmp_path / "broken.py").write_text(f"x = 1\n{line}\n")
    with pytest.raises(InvalidInput, match=r"broken\.py, line 2") as raised:
        resolve("python://broken.py:Idle")
    assert raised.value.code == "policy_import_failed"


@pytest.mark.parametrize(
    "uri",
    [
        "fake://?api_key=hunter2",
        "fake://?latency_ms=1&TOKEN=hunter2",
        "fake://?api%5Fkey=hunter2",
        "other://model?aws_secret_access_key=hunter2",
        "other://me:hunter2@host/model",
        "other://model?api_base=https%3A%2F%2Fme%3Ahunter2%40host",
        "python://mine.py:Idle?password=hunter2",
        "me:hunter2@host",
    ],
)
def test_a_secret_is_refused_and_not_repeated(uri):
    with pytest.raises(InvalidInput) as raised:
        resolve(uri)
    assert raised.value.code == "secret_in_uri"
    assert "hunter2" not in repr(raised.value)
