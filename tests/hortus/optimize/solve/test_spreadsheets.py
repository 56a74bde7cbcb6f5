"""CSV files as people save them: as earlier evaluations, and as the points of a sample."""

from contextlib import suppress

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from contracts.errors import InvalidInput
from contracts.evaluators import Evaluator, Parameters
from hortus.optimize.solve import designs, earlier_files
from hortus.optimize.solve.formulate import formulate
from hortus.optimize.solve.problem import read_problem
from hortus.optimize.solve.spreadsheets import MAX_ROWS

SIM = Evaluator(
    evaluator_id="sim_eval",
    function="sim",
    arguments="scalars",
    parameters=Parameters(("width", "teeth", "steel")),
    path="sim.py",
    source_hash="",
)
KEYS = {
    "objective": "sim.mass",
    "constraints": ["sim.g <= 0"],
    "variables": {
        "width": {"min": 1, "max": 2000, "log": True},
        "teeth": {"min": 17, "max": 20, "integer": True},
        "steel": {"choices": ["S235", "S355"]},
    },
}
PROBLEM = formulate(read_problem(None, KEYS), lambda name: SIM)[0]
CLEAN = "width,teeth,steel,mass,g[0],g[1]\n1.5,17,S235,1.125,-1,2e-3\n3,18,S355,7,0.5,0\n"
GERMAN = CLEAN.replace(",", ";").replace(".", ",")
MEANT = [((1.5, 17, 0), {"mass": 1.125, "g": [-1, 0.002]}), ((3, 18, 1), {"mass": 7, "g": [0.5, 0]})]


@pytest.fixture
def file(tmp_path):
    return tmp_path / "old.csv"


@pytest.fixture
def read(file):
    def read(content):
        file.write_bytes(content if isinstance(content, bytes) else content.encode())
        found = earlier_files.reusable(PROBLEM, file, [SIM])
        return [(each.x, each.value) for each in found.data], " ".join(found.remarks)

    return read


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        GERMAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " , "),
        CLEAN.replace("-", "\N{MINUS SIGN}"),
        "sep=;\nGearbox runs, May;;;;;\n;;;;;\n" + GERMAN.replace("\n", ";\n\n;;;;;\n"),
        CLEAN.replace("1.5", '"1,5"').replace("1.125", '"1,125"').replace("0.5", '"0,5"'),
        CLEAN.replace("mass", "sim.mass").replace("g[", "sim_eval.g["),
        CLEAN.replace("width", "Width").replace("mass", "MASS").replace("S355", "s355").replace("17", "17.0"),
        "".join(f"note,{line}\n" for line in CLEAN.splitlines()),
    ],
)
def test_a_file_as_a_spreadsheet_saves_it_means_what_a_clean_one_does(read, text):
    assert read(text) == (MEANT, "")


def test_rows_that_cannot_be_used_are_counted(read):
    data, remarks = read(CLEAN + "0.5,17,S235,1,1,1\n2,17,brass,1,1,1\n2,17,S235,#N/A,1,1\n2,18,S235,1\n")
    assert data == MEANT
    assert "2 rows that the bounds" in remarks
    assert "2 rows with a missing result" in remarks


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "no header row that names every variable: width, teeth, steel"),
        (CLEAN.splitlines()[0], "no rows"),
        (CLEAN.replace("mass", "weight"), "no column for sim.mass"),
        (CLEAN.replace("1.5", "1,5"), "line 2, has more cells"),
        (CLEAN.replace("1.5", "1.5 mm"), "line 2, column width"),
        (CLEAN.replace("1.5", ""), "no value"),
        (CLEAN.replace("1.5", '"1,500"'), "thousands"),
        (GERMAN.replace("1,5", "1.500"), "thousands"),
        (GERMAN.replace("1,5", "1.500,5"), "thousands"),
        (CLEAN.replace("g[1]", "sim.mass"), "same output"),
        (CLEAN.replace("g[1]", "width"), "two columns"),
        (CLEAN.encode("utf-16"), "CSV UTF-8"),
    ],
)
def test_a_file_that_is_unclear_is_refused_with_the_cause(read, text, words):
    with pytest.raises(InvalidInput, match=words):
        read(text)


def test_a_file_past_the_limit_is_refused(read):
    with pytest.raises(InvalidInput, match="limit"):
        read(CLEAN + "2,17,S235,1,1,1\n" * MAX_ROWS)


@settings(max_examples=100, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
@given(st.sampled_from(["", CLEAN, GERMAN]), st.text(',;\t"\n\r\x00.-e1790S235[]#', max_size=60))
def test_any_text_is_read_or_refused(read, start, text):
    with suppress(InvalidInput):
        assert all(PROBLEM.contains(x) for x, _ in read(start + text)[0])


def test_a_latin_hypercube_gives_each_part_of_each_range_its_share():
    widths, teeth, steels = zip(*designs.latin_hypercube(PROBLEM, 8), strict=True)
    assert sum(width < 2000**0.5 for width in widths) == 4
    assert (sorted(teeth), sum(steels)) == ([17, 17, 18, 18, 19, 19, 20, 20], 4)


def test_a_grid_leaves_the_other_variables_at_their_start():
    points = designs.grid(PROBLEM, ["steel = S355,S235", "width=1, 2"])
    assert points == [(1, 19, 1), (1, 19, 0), (2, 19, 1), (2, 19, 0)]


@pytest.mark.parametrize(
    ("axis", "words"),
    [("widht=1", "Did you mean width"), ("teeth=17.5", "whole"), ("width=0", "bounds"), ("steel=x", "S235")],
)
def test_a_grid_must_lie_within_the_problem(axis, words):
    with pytest.raises(InvalidInput, match=words):
        designs.grid(PROBLEM, [axis])


def test_listed_points_must_lie_within_the_problem(file):
    file.write_text(GERMAN)
    assert designs.listed(PROBLEM, file) == [x for x, _ in MEANT]
    file.write_text(GERMAN.replace("18", "99"))
    with pytest.raises(InvalidInput, match="line 3"):
        designs.listed(PROBLEM, file)


@pytest.mark.parametrize("delimiter", ";\t")
def test_a_point_that_nothing_shows_to_be_decimal_is_refused(read, delimiter):
    text = "width,teeth,steel,mass,g\n3,17,S235,1.042,0\n".replace(",", delimiter)
    with pytest.raises(InvalidInput, match="thousands"):
        read(text)
    assert read(text.replace("1.042", "1.0420"))[0] == [((3, 17, 0), {"mass": 1.042, "g": 0})]


def test_a_row_of_units_and_a_mean_are_left_out_and_named(read):
    data, remarks = read(CLEAN.replace("\n", "\nmm,-,,kg,1/s,N/mm2\n", 1) + "Mean,17.5,,4,0,0\n")
    assert data == MEANT
    assert all(f"line {line}, is left out" in remarks for line in (2, 5))
