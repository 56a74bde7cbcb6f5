"""What a study refuses before anything is played, and the columns that it makes of a grid."""

import itertools
from enum import Enum

import numpy as np
import pytest

import hortus
from hortus.worlds.garden import Garden


class Tally(hortus.World[int]):
    def initial(self, context):
        return 0

    def observe(self, state, actor_id):
        return state

    def metrics(self, state):
        return {"count": state}


class Mood(Enum):
    CALM = "<calm>"


def build(**conditions):
    if conditions.get("size") == 13:
        raise ValueError("unlucky")
    return hortus.RunSpec(world=Tally(), agents=[hortus.Agent("a")], max_ticks=1)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"grid": {}}, "maps names to lists"),
        ({"grid": {"size": []}}, "no cells"),
        ({"seeds": []}, "no cells"),
        ({"seeds": 5}, r"such as range\(5\)"),
        ({"seeds": [1, 2, np.int64(1)]}, "1 twice"),
        ({"seeds": [0.5]}, "whole number"),
        ({"seeds": [2**63]}, "64 bits"),
        ({"seeds": itertools.count()}, "at most 100,000"),
        ({"grid": {"a": range(400), "b": range(400)}}, "160,000 cells"),
        ({"grid": {"size": [1, 1.0]}}, "twice"),
        ({"grid": {"size": "big"}}, r"such as \['big'\]"),
        ({"grid": {"size": [1, "big"]}}, "cannot be one column"),
        ({"grid": {"size": [0, True]}}, "cannot be one column"),
        *(({"grid": {"size": [bad]}}, "a column holds") for bad in ([1], float("nan"), 2**63, len, "\ud800")),
        ({"grid": {"model": ["openai://x?api_key=sk-" + "a1B2" * 12]}}, "key or a password"),
        *(({"grid": {key: [1]}}, "column of that name") for key in ("seed", "run", "tick", "value", "count")),
        ({"grid": {"size": [1, 13]}}, "size=13 seed=0.*unlucky"),
        ({"grid": {"size": [1]}, "build": lambda other: None}, "each key of the grid"),
        ({"build": lambda: None}, "needs a hortus.RunSpec"),
        ({"build": build()}, "needs a function"),
        ({"build": None, "seeds": [1]}, "only opened"),
        ({"replay": True}, "replay must be"),
        ({"cache": "yes"}, "cache must be"),
    ],
)
def test_bad_input_is_refused_before_anything_is_stored(options, cause, tmp_path):
    with pytest.raises(hortus.InvalidInput, match=cause):
        hortus.study("bad", **{"build": build} | options, data_dir=tmp_path / "data")
    assert not (tmp_path / "data").exists()


@pytest.mark.slow
def test_each_condition_is_a_typed_column_and_the_build_gets_the_values_as_given(tmp_path, heavy):
    given = []

    def garden(model, rate, mood, cap, is_wet, seed):
        given.append((mood, seed))
        return hortus.RunSpec(world=Garden(), agents=[hortus.Agent("a")], max_ticks=2)

    grid = {"model": ["m"], "rate": np.array([0.5]), "mood": Mood, "cap": [None, 2**60 + 1], "is_wet": [True]}
    options = {"data_dir": tmp_path, "progress": False}
    study = hortus.study("typed", garden, grid, seeds=[7], **options)
    assert given == [(Mood.CALM, 7)] * 2
    kinds = ["string", "int64", "string", "float64", "string", "Int64", "bool"]
    for name in ("episodes", "events", "decisions", "steps", "metrics"):
        frame = study.to_pandas(name)
        assert list(frame.columns[:7]) == ["run", "seed", *grid] and frame.columns.is_unique
        assert list(map(str, frame.dtypes[:7])) == kinds
        assert name == "steps" or frame.cap.iloc[-1] == 2**60 + 1
    assert "&lt;calm&gt;" in study._repr_html_() and "2 ticks" in study.runs[0]._repr_html_()

    with pytest.warns(UserWarning, match="2 cells that you did not ask for"):
        fewer = hortus.study("typed", garden, grid | {"cap": [3]}, seeds=[7], **options)
    assert [row["cap"] for row in fewer.table("episodes")] == [None, 2**60 + 1, 3]
    with pytest.raises(hortus.InvalidInput, match="cannot be one column"):
        hortus.study("typed", garden, grid | {"cap": ["none"]}, **options)
    with pytest.raises(hortus.InvalidInput, match="no study"):
        hortus.study(study.runs[0].name, data_dir=tmp_path)
