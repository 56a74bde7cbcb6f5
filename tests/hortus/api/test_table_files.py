"""`hortus table --output`, in each format."""

import json
import sys

import pandas
import pytest
from click.testing import CliRunner
from pyarrow import parquet

import hortus
from hortus.analysis import tables
from hortus.cli.commands.queries import table
from hortus.console import table_file
from hortus.runs import lookup
from tests.hortus.runs.stories import busy_village, in_garden, play, scripted
from tests.hortus.runs.village import Village

NAMES = ["events", "decisions", "steps", "metrics", "points"]


@pytest.fixture(scope="module")
def village():
    return busy_village()


@pytest.fixture
def command(monkeypatch, tmp_path):
    """Runs `hortus table` in this process and in an empty folder, and returns what it printed."""
    monkeypatch.chdir(tmp_path)

    def invoke(run, words):
        monkeypatch.setattr(lookup, "opened", lambda *_, **__: run._handle)
        return CliRunner().invoke(table, [run.name, *words.split()], catch_exceptions=False).stdout

    return invoke


@pytest.mark.parametrize("name", NAMES)
def test_parquet_has_the_rows_and_their_types_even_if_there_are_none(command, village, name):
    command(village, f"{name} --format parquet --output out")
    written = parquet.read_table("out")
    assert written.to_pylist() == list(village.table(name))
    types = {field.name: str(field.type).replace("double", "float64") for field in written.schema}
    assert list(types.items()) == list(tables.columns(name).items())
    assert len(pandas.read_parquet("out")) == written.num_rows


@pytest.mark.parametrize(("limit", "value"), [("_ROWS_PER_GROUP", 5), ("_CHARACTERS_PER_GROUP", 300)])
def test_parquet_is_written_in_groups_of_bounded_size(command, village, monkeypatch, limit, value):
    monkeypatch.setattr(table_file, limit, value)
    command(village, "events --output out.parquet")
    assert parquet.ParquetFile("out.parquet").num_row_groups > 2
    assert parquet.read_table("out.parquet").to_pylist() == list(village.table("events"))


@pytest.mark.parametrize(
    ("words", "form"),
    [("out.txt", "csv"), ("out.JSONL", "jsonl"), ("out.parquet --format csv", "csv")],
)
def test_a_text_file_has_what_would_be_printed(command, tmp_path, words, form):
    run = play(in_garden(scripted(hortus.Decision(action="wait", reason='=né, "a"\nb')), max_ticks=1))
    assert command(run, f"decisions --output {words}") == f"Wrote 3 rows to {words.split()[0]}.\n"
    (file,) = tmp_path.iterdir()
    assert file.read_text("utf-8") == command(run, f"decisions --format {form}")


class Talkative(Village):
    def metrics(self, state):
        print("Measuring")
        return {"one": 1}


def test_what_the_world_prints_is_not_among_the_rows(command):
    run = play(hortus.RunSpec(world=Talkative(), agents=[hortus.Agent("ann")], max_ticks=1))
    assert command(run, "metrics") == 'tick,name,value\n0,"one",1.0\n'


def test_json_describes_the_file(command, village):
    printed = json.loads(command(village, "decisions --output out.csv --json"))
    assert printed == {"run": village.name, "file": "out.csv", "rows": village.decisions}


@pytest.mark.parametrize("form", ["csv", "jsonl", "parquet"])
def test_a_failure_halfway_leaves_the_earlier_file(tmp_path, monkeypatch, form):
    def rows():
        yield from [{"tick": 1}] * 3
        raise KeyboardInterrupt

    monkeypatch.setattr(table_file, "_ROWS_PER_GROUP", 2)
    (file := tmp_path / "out").write_text("earlier")
    with pytest.raises(KeyboardInterrupt):
        table_file.write_table(file, form, {"tick": "int64"}, rows())
    assert (list(tmp_path.iterdir()), file.read_text()) == ([file], "earlier")


@pytest.mark.parametrize(
    ("words", "code", "remedy"),
    [
        ("--format parquet", "usage", "Add --output events.parquet"),
        ("--output nowhere/out.csv", "cannot_write", "Choose another place"),
        ("--output out.parquet", "missing_extra", "pip install 'hortus[parquet]'"),
    ],
)
def test_a_mistake_is_refused_with_its_remedy(command, village, monkeypatch, tmp_path, words, code, remedy):
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    with pytest.raises(hortus.InvalidInput) as refused:
        command(village, f"events {words}")
    assert (refused.value.code, remedy in str(refused.value)) == (code, True)
    assert not list(tmp_path.iterdir())
