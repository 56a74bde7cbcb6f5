"""Makes the stored fixtures of a release: `python -m tests.release.make_stored`. Earlier ones are never made again.

Run it with the Python of an install that is not editable and has the extras `litellm` and `train`.
"""

import json
import shutil
import subprocess
import sys
import tarfile
from contextlib import closing
from importlib.metadata import version
from pathlib import Path

from bus import keys
from bus.connection.location import Location
from tests.support.scripted_model import ScriptedModel, decision
from tests.support.waiting import wait_until

# Specs and the Foundry store their files' paths, so this one says nothing of anybody.
WORK = Path("/tmp/release")
SOURCES = Path(__file__).with_name("sources")
ARCHIVED = ("desk", "garden", "learner", "talks")
PACKED = (
    ".hortus/server/appendonlydir",
    ".hortus/server/segments",
    ".hortus/training/*/checkpoint.safetensors",
    ".paola_data",
)
KEPT = ("status", "ticks", "decisions", "digest")


def start(line, *words):
    command = [sys.executable, "-P", "-m", "hortus", *line.split(), *words, "--json"]
    return subprocess.Popen(command, cwd=WORK, stdout=subprocess.PIPE)


def hortus(line, *words, code=0):
    process = start(line, *words)
    printed, _ = process.communicate()
    assert process.returncode == code, line
    return json.loads(printed)


def play():
    hortus("play navigation run=garden seed=3 env.max_ticks=6")
    hortus("fork garden --at-tick 3 --run branch policy_uri=random:// seed=4")
    hortus("play arena run=arena mode=free env.max_ticks=8")
    hortus("play desk.py run=desk", code=3)
    hortus("send desk clerk Hurry --key first")
    with closing(ScriptedModel("ollama")) as model:
        model.script("No JSON here", decision("move", dx=0, dy=0))
        hortus("play navigation run=spoken env.num_agents=1 env.max_ticks=2", f"policy_uri={model.uri()}")
        model.script("Hello.", "Good day.", "Hello again.")
        subprocess.run([sys.executable, "talks.py", model.uri()], cwd=WORK, check=True)


def drive():
    hortus("register functions.py --yes")
    hortus("solve --objective bowl --x0 0,0 --method SLSQP --max-evals 4 --run solve", code=3)
    hortus("solve --objective bowl --bound=-5,5 --bound=-5,5 --budget 8 --run budgeted")
    briefly = "evaluation.simulations.num_episodes=1 evaluation.simulations.env.max_ticks=3"
    hortus(f"train navigation run=learner total_timesteps=2048 {briefly}")
    policies = "policy_uris=random://,fake://?latency_ms=1500"
    duel = start(f"sim navigation builder=env episodes=2 max_ticks=4 at_once=1 run=duel {policies}")
    wait_until(lambda: sum(run["run"].startswith("duel") for run in hortus("runs")) > 2)
    hortus("pause duel")
    assert duel.wait() == 3


def pack(target):
    store = Location(WORK / ".hortus").open()
    store.client.delete(keys.MEMBERS)
    store.client.bgrewriteaof()
    wait_until(lambda: not store.client.info("persistence")["aof_rewrite_in_progress"])
    with tarfile.open(target / "data-dir.tar.gz", "w:gz") as packed:
        for pattern in PACKED:
            (path,) = WORK.glob(pattern)
            packed.add(path, path.relative_to(WORK))


def make(target):
    shutil.copytree(SOURCES, WORK, ignore=shutil.ignore_patterns("__pycache__"))
    target.mkdir(parents=True)
    play()
    drive()
    for name in ARCHIVED:
        hortus("export", name, str(target.resolve() / f"{name}.hortus"))
    summaries = {run["run"]: {key: run[key] for key in KEPT} for run in hortus("runs")}
    (target / "runs.json").write_text(json.dumps(summaries, indent=2) + "\n")
    pack(target)
    shutil.rmtree(WORK)


if __name__ == "__main__":
    make(Path(__file__).with_name("stored") / version("hortus"))
