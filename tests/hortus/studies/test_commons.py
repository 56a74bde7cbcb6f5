"""The example `commons`: its rules, its notebook, and its agents with a model."""

import json
import shutil
from contextlib import closing
from pathlib import Path

import pytest

import hortus
from tests.support.kernels import Kernel
from tests.support.scripted_model import ScriptedModel
from workers.usercode.loader import import_file

COMMONS = Path(__file__).parents[3] / "examples" / "commons"


def fishing(tons):
    async def policy(observation):
        if observation.view["phase"] == "fish":
            return hortus.Decision(action="fish", arguments={"tons": tons})
        return hortus.Decision(action="wait")

    return policy


@pytest.mark.parametrize(
    ("tons", "months", "stock", "caught"),
    [
        (10, 12, 100, 600),
        (11, 3, 0, 195),
        (19, 1, 0, 105),
        (20, 0, 0, 100),
        (1000, 0, 0, 100),
        (-3, 12, 100, 0),
    ],
)
def test_what_is_left_doubles_until_the_lake_collapses(tons, months, stock, caught):
    lake = import_file(COMMONS / "lake.py")
    agents = [hortus.Agent(f"f{number}", fishing(tons)) for number in range(5)]
    state = hortus.testing.run(hortus.RunSpec(world=lake.Lake(), agents=agents)).state
    assert (state.months_survived, state.stock, sum(state.totals.values())) == (months, stock, caught)


@pytest.mark.slow
def test_the_notebook_plays_the_study_and_plots_survival_and_takes_a_model_by_its_uri(project):
    shutil.copytree(COMMONS, project.root, dirs_exist_ok=True)
    notebook = json.loads((COMMONS / "study.ipynb").read_text())
    cells = ["".join(cell["source"]) for cell in notebook["cells"] if cell["cell_type"] == "code"]
    kernel = Kernel(project)
    assert kernel(*cells).replace("Matplotlib is building the font cache; this may take a moment.", "") == ""
    shown = [text for data in kernel.displayed for text in data.values()]
    assert any("10 of 10 episodes" in text for text in shown)
    assert any("<table>" in text and "10 of 10 cells done" in text for text in shown)
    assert any("image/png" in data for data in kernel.displayed)
    assert (
        kernel("print(alive.iloc[0].tolist(), bool(alive.iloc[-1].is_monotonic_increasing))")
        == "[1.0, 1.0] True"
    )

    with closing(ScriptedModel()) as model:
        model.script(lambda request: '{"tons": 19}' if request.schema else "I take nineteen.")
        again = [cell.replace('MODEL = "scripted"', f"MODEL = {model.uri()!r}") for cell in cells]
        [warning] = kernel(*(cell.replace("range(5)", "[0]") for cell in again)).splitlines()
        assert warning.startswith("Warning: commons also has the results of 10 cells that you did not ask")
        assert kernel("print(list(episodes[episodes.model == MODEL].months_survived))") == "[1.0, 1.0]"
        names = kernel("print(*study.to_pandas('steps').name.unique())")
        assert names == "plan extract speak reflect"
        assert any("What if everyone did so?" in request.chat[-1]["content"] for request in model.requests)
    kernel.client.stop_channels()
