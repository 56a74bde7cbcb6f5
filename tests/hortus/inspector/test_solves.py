"""A solve's page."""

import re

import pytest

from tests.hortus.inspector.inspecting import run_copied

FUNCTIONS = """
def beam(width, steel):
    if width > 3.7:
        raise RuntimeError("The mesh is too coarse.")
    strength = {"S235": 235, "S355": 355}[steel]
    return {"mass": width * strength**0.5, "stress": [2000 / width**2 / strength, 0.5], "life": width * strength}


def pit(x):
    return 1e30 if x[0] < -1 else (x[0] - 1) ** 4 + 10 * (x[1] - x[0]) ** 2 - 7
"""
VARIABLES = """
[variables]
width = {min = 2, max = 4}
steel = {choices = ["S235", "S355"]}
"""


@pytest.fixture(scope="module", autouse=True)
def registered(gallery):
    gallery.run("register --yes", str(gallery.write("parts.py", FUNCTIONS)))


def test_a_solve_has_named_variables_margins_and_failed_points(gallery, ui, page, expect):
    problem = f'objective = "beam.mass"\nconstraints = ["beam.stress <= 1"]\n{VARIABLES}'
    gallery.write("beam.toml", problem)
    gallery.run("sample beam.toml --run beam --grid width=2,3,4 --grid steel=S235,S355")
    page.goto(ui.url("/run", name="beam"))
    for row in ("width 3 2 4", "steel S235", "beam.stress[0] <= 1 0.94562648 0.0544 kept", "beam.life 705"):
        expect(page.get_by_role("row", name=row)).to_be_visible()
    expect(page.get_by_role("img", name="violation: between")).to_be_visible()

    failed = page.locator("section", has_text="Failed points").locator("tbody tr")
    expect(failed.locator("code")).to_have_text(["width = 4, steel = S235", "width = 4, steel = S355"])
    expect(failed.first).to_contain_text("The mesh is too coarse.")
    failed.first.get_by_role("link").click()
    expect(page.get_by_role("heading", name="A call of beam")).to_be_visible()


def test_several_objectives_have_their_front(gallery, ui, page, expect):
    problem = f'objectives = ["beam.mass", "max beam.life"]\nbudget = 12\n{VARIABLES}'
    front = gallery.json("solve --run both", str(gallery.write("both.toml", problem)))["front"]
    page.goto(ui.url("/run", name="both"))
    card = page.locator("section", has=page.get_by_role("heading", name="Front"))
    expect(card.locator("td:first-child")).to_have_text([str(each["point"]) for each in front])
    card.get_by_role("img", name="max beam.life against min beam.mass").hover()
    expect(card.get_by_role("status")).to_contain_text("beam.life: ")
    expect(page.locator(".command code").first).to_contain_text("resume both budget=24")


def test_a_capped_solve_goes_on_and_its_line_is_readable_below_zero_and_beside_outliers(
    gallery, ui, page, expect
):
    gallery.run("solve --run pit --objective pit --x0=-0.98,2 --method Nelder-Mead --max-evals 30", code=3)
    page.goto(ui.url("/run", name="pit"))
    expect(page.locator(".facts").last).to_contain_text("Points30")
    run_copied(gallery, page, code=3)
    expect(page.locator(".facts").last).to_contain_text("Points60")

    chart = page.get_by_role("img", name=re.compile(r"pit: between -\d.* and 1e\+30"))
    heights = [
        float(each) for each in re.findall(r"V([\d.]+)", chart.locator("path.steps").get_attribute("d"))
    ]
    assert len({height // 100 for height in heights}) >= 6  # The plot is 1,000 high.
    chart.hover(position={"x": chart.bounding_box()["width"] - 2, "y": 20})
    expect(page.get_by_role("status")).to_contain_text(re.compile(r"point 60.*best so far: -\d", re.S))
