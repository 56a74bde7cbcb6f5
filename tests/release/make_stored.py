"""Makes the stored fixtures of a release: `python -m tests.release.make_stored`. Earlier ones are never made again."""

import json
import shutil
import subprocess
import sys
import tarfile
from importlib.metadata import version
from pathlib import Path

from bus import keys
from bus.location import Location

WORK = Path(
    "/tmp/release"
)  # Specs and the Foundry store their files' paths, so this one says nothing of anybody.
SOURCES = Path(__file__).with_name("sources")


def hortus(line, *words, codes=(0,)):
    ended = subprocess.run(
        [sys.executable, "-P", "-m", "hortus", *line.split(), *words, "--json"],
        cwd=WORK,
        stdout=subprocess.PIPE,
    )
    assert ended.returncode in codes, line
    return json.loads(ended.stdout)


def make(target):
    shutil.copytree(SOURCES, WORK, ignore=shutil.ignore_patterns("__pycache__"))
    expected = {
        "garden": hortus("play navigation run=garden seed=3 env.max_ticks=6"),
        "branch": hortus("fork garden --at-tick 3 --run branch policy_uri=random:// seed=4"),
        "desk": hortus("play desk.py run=desk", codes=[3]),
    }
    hortus("send desk clerk Hurry --key first")
    hortus("export desk desk.hortus")
    hortus("export garden garden.hortus")
    hortus("register functions.py --yes")
    expected["solve"] = hortus(
        "solve --objective bowl --x0 0,0 --method SLSQP --max-evals 4 --run solve", codes=[3]
    )
    expected["learner"] = hortus("train navigation run=learner trainer.total_timesteps=2048")
    checkpoint = Path(expected["learner"].pop("checkpoint"))
    for run in hortus("runs"):
        if run["run"] not in expected:  # The episodes of its evaluation.
            hortus("rm", run["run"])
    hortus("rm learner")
    del expected["learner"]

    store = Location(WORK / ".hortus").open()
    store.client.delete(keys.MEMBERS)
    store.client.bgrewriteaof()
    while store.client.info("persistence")["aof_rewrite_in_progress"]:
        pass
    target.mkdir(parents=True)
    with tarfile.open(target / "data-dir.tar.gz", "w:gz") as packed:
        packed.add(WORK / ".hortus/server/appendonlydir", ".hortus/server/appendonlydir")
        packed.add(WORK / ".paola_data", ".paola_data")
    for file in (WORK / "desk.hortus", WORK / "garden.hortus"):
        shutil.copy(file, target)
    shutil.copy(WORK / checkpoint, target / "checkpoint.safetensors")
    kept = ("status", "ticks", "decisions", "digest")
    summaries = {name: {key: summary[key] for key in kept} for name, summary in expected.items()}
    (target / "runs.json").write_text(json.dumps(summaries, indent=2) + "\n")
    shutil.rmtree(WORK)


if __name__ == "__main__":
    make(Path(__file__).with_name("stored") / version("hortus"))
