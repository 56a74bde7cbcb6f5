"""Every kind of step comes back from the cache after an import, and a study is imported whole or not at all."""

import itertools
from contextlib import closing
from dataclasses import replace

import msgspec
import pytest

import hortus
from bus import archive_file
from tests.support.scripted_model import Said, ScriptedModel

SCRIPT = """
import sys
import hortus

URL = sys.argv[1]
MODEL = f"openai://m?api_base={URL}"


async def agent(observation, turn: hortus.Turn):
    (vector,) = await turn.embed(MODEL, ["fish"])
    body = {"model": "m", "messages": [{"role": "user", "content": "Well?"}], "stream": True}
    streams = [(await turn.http_client().post(f"{URL}/chat/completions", json=body)).text for _ in range(2)]
    repaired = await turn.ask(MODEL, "How many?", schema=int)
    return hortus.Decision(action="send_message", arguments={"to": "all", "text": f"{vector} {streams} {repaired}"})


def build():
    return hortus.RunSpec(agents=[hortus.Agent("a", agent)], max_ticks=1)


options = {"replay": "all", "cache": "only"} if sys.argv[2:] else {}
study = hortus.study("all", build, **options)
print(study.status, study.runs[0].digest)
"""


def test_embeddings_streams_repeats_and_repairs_are_reproduced_from_an_archive(project):
    project.write("every.py", SCRIPT)
    numbers = itertools.count()

    def answer(request):
        is_repair = len(request.body.get("messages", ())) > 1
        return Said('{"value": 7}' if is_repair else f"reply {next(numbers)}")

    with closing(ScriptedModel()) as model:
        model.script(answer)
        played = project.python("every.py", url := f"{model.url}/v1").stdout
        assert played.startswith("finished") and len(model.requests) == 5
    for line in ("export all all.hortus", "rm all", "import all.hortus"):
        project.run(line)
    assert project.python("every.py", url, "again").stdout == played
    assert [bool(step["cached_from"]) for step in project.json("table all steps")] == [True] * 5


def test_an_archive_whose_last_episode_is_faulty_leaves_nothing_behind(project):
    project.run("sim navigation builder=env run=set episodes=2 max_ticks=1")
    for line in ("export set set.hortus", "rm set"):
        project.run(line)
    with archive_file.opened(project.root / "set.hortus") as archive:
        good, last = archive.descendants
        header = msgspec.structs.replace(last.contents.header, parent="0" * 12)
        stray = last._replace(contents=replace(last.contents, header=header))
        archive_file.write(project.root / "bad.hortus", archive._replace(descendants=[good, stray]))
    assert project.json("import bad.hortus", code=2)["error"]["code"] == "archive_damaged"
    assert project.json("runs") == []
    with pytest.raises(hortus.InvalidInput, match="has no parent"):
        hortus.load(project.root / "bad.hortus")
