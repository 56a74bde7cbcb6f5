import csv
import io
import json
import re
from pathlib import Path

import pytest

import hortus
from tests.hortus.api.scripts import do, scripted, with_shop
from tests.hortus.api.shop import BUY, market

MANUAL = Path(__file__).parents[3] / "docs" / "reference" / "output.md"


@pytest.mark.parametrize("name", ["events", "decisions", "metrics"])
def test_the_columns_are_those_of_the_manual_even_with_no_rows(name):
    (documented,) = re.findall(rf"^\| `{name}` \| [\w ]+ \| (.*) \|$", MANUAL.read_text(), re.MULTILINE)
    empty = hortus.testing.run(market(max_ticks=None, wake="message")).to_pandas(name)
    full = hortus.testing.run(market(), max_ticks=1).to_pandas(name)
    assert empty.empty
    assert list(empty.columns) == re.findall(r"`(\w+)`", documented)
    assert empty.dtypes.equals(full.dtypes)


def test_a_decision_has_its_outcome_and_its_agents_tags():
    run = hortus.testing.run(
        market(scripted(BUY, do("buy", shares=99)), traders=1, tags={"arm": "a"}), max_ticks=2
    )
    bought, refused = run.table("decisions")
    assert (bought["goal"], bought["status"], json.loads(bought["tags"])) == (
        "Own shares",
        "ok",
        {"arm": "a"},
    )
    assert (refused["status"], refused["code"]) == ("rejected", "cannot_afford")
    assert list(run.to_pandas("decisions").groupby("tick").cost_usd.sum()) == [0, 0]


def test_an_unknown_table_is_refused_with_the_nearest_name():
    with pytest.raises(hortus.InvalidInput, match="Did you mean events"):
        hortus.testing.run(market(), max_ticks=1).table("event")


def test_text_in_a_csv_stays_text(project):
    reasons = ["=1+1", "+1", "-1", "@SUM(A1)", " =1", 'a,"b"\nc']
    ending = f"""
    script = [hortus.Decision(action="wait", reason=reason) for reason in {reasons!r}]
    hortus.run(market(hortus.FakeModel(script=script), traders=1, max_ticks=len(script)), name="m1")
    """
    project.write("script.py", with_shop(ending))
    project.python("script.py")
    cells = [row["reason"] for row in csv.DictReader(io.StringIO(project.run("table m1 decisions").stdout))]
    assert cells == [*(f"'{reason}" for reason in reasons[:-1]), reasons[-1]]
    exact = project.run("table m1 decisions --format jsonl").stdout.splitlines()
    assert [json.loads(line)["reason"] for line in exact] == reasons
