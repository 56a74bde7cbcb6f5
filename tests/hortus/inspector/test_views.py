"""Each view in a browser. The `page` fixture fails a test on any error in the console."""

import shlex
from pathlib import Path

import pytest

from tests.hortus.inspector.hall import LONG
from tests.hortus.inspector.inspecting import ODD_NAME, Inspector, assert_markup_is_text, run_copied
from tests.support.gardens import HALFWAY, TICKS


def test_a_first_run_appears_with_its_workers_and_is_followed(project, garden, page, expect):
    page.goto(Inspector(project).url("/"))
    expect(page.get_by_text("No runs yet")).to_be_visible()

    playing = garden.start_and_hold()
    expect(page.get_by_role("row", name=f"demo play running {HALFWAY} of {TICKS}")).to_be_visible()
    expect(page.get_by_role("cell", name="executor")).to_be_visible()
    expect(page.locator("section", has_text="Queue lag").get_by_role("link", name="demo")).to_be_visible()

    page.get_by_role("link", name="demo").first.click()
    expect(page.get_by_label("Go to tick")).to_have_value(str(HALFWAY - 1))
    garden.assert_ends_calmly(playing)
    expect(page.locator(".heading")).to_contain_text("finished")
    expect(page.get_by_label("Go to tick")).to_have_value(str(TICKS))


def test_from_a_tick_to_a_decision_to_a_fork(gallery, ui, page, expect):
    page.goto(ui.url("/run", name="other"))
    page.get_by_label("Go to tick").fill("14")
    page.keyboard.press("Enter")
    expect(page.get_by_text("World as tick 14 begins")).to_be_visible()
    expect(page.get_by_role("img", name="A garden with 6 agents")).to_be_visible()
    expect(page.get_by_role("img", name="drinks: between")).to_be_visible()

    page.get_by_role("button", name="DRINK_REJECTED").click()
    expect(page.locator(".event", has_text="MOVE_OK")).to_have_count(0)
    expect(page).to_have_url(ui.url("/run", name="other", tick=14, kind="DRINK_REJECTED"))
    page.locator("a.event").first.click()
    expect(page.get_by_role("heading", name="at tick 14")).to_be_visible()
    expect(page.locator(".stages")).to_contain_text("Chosen at random")

    page.get_by_role("button", name="Copy").first.click()
    expect(page.get_by_role("button", name="Copied")).to_be_visible()
    program, *words = shlex.split(page.evaluate("navigator.clipboard.readText()"))
    assert [Path(program).name, *words] == ["hortus", "fork", "other", "--at-tick", "14"]
    assert gallery.json("", *words)["status"] == "finished"


def test_the_keyboard_steps_and_plays(ui, page, expect):
    page.goto(ui.url("/run", name="demo", tick=5))
    expect(page.get_by_text("World as tick 5 begins")).to_be_visible()
    for key, tick in [("ArrowLeft", 4), ("Shift+ArrowRight", 14), ("ArrowRight", 15), ("Space", 20)]:
        page.keyboard.press(key)
        expect(page.get_by_text(f"World as tick {tick} begins")).to_be_visible()
    expect(page.get_by_role("button", name="Play")).to_be_visible()
    expect(page).to_have_url(ui.url("/run", name="demo", tick=20))


def test_events_come_a_page_at_a_time_and_for_one_agent(ui, page, expect):
    page.goto(ui.url("/run", name="demo"))
    expect(page.locator(".event")).to_have_count(50)
    page.get_by_role("button", name="Show more").click()
    expect(page.locator(".event")).to_have_count(100)
    page.get_by_label("Filter by agent").fill("a3")
    expect(page.locator(".event .actor")).to_have_text(["a3"] * 20)


def test_any_world_is_a_tree_and_all_text_stays_text(ui, page, expect):
    page.goto(ui.url("/"))
    page.get_by_role("link", name=ODD_NAME).click()
    page.get_by_role("button", name="Next tick").click()
    expect(page.locator(".stage-key.changed")).to_have_text(["till", "sign"])
    page.get_by_role("button", name="Next tick").click()
    expect(page.locator(".stage-key.changed")).to_have_text(["till"])
    assert_markup_is_text(page, expect)

    page.locator("a.event").first.click()
    expect(page.locator(".stages")).to_contain_text(str(2**63 - 1))
    assert_markup_is_text(page, expect)
    assert shlex.split(page.locator(".command code").first.inner_text())[2] == ODD_NAME


def test_a_run_names_its_policy_its_parent_and_its_code(ui, page, expect):
    page.goto(ui.url("/run", name="other"))
    expect(page.locator(".facts")).to_contain_text("PolicyRandomModel")
    expect(page.locator(".facts")).to_contain_text("Fork ofdemo at tick 12")
    page.locator(".facts").get_by_role("link", name="demo").click()
    expect(page.get_by_text("World as tick 12 begins")).to_be_visible()

    page.goto(ui.url("/run", name=ODD_NAME))
    page.get_by_role("link", name="shop.py").click()
    expect(page.locator("pre")).to_contain_text("class Shop(hortus.World[State]):")


@pytest.mark.usefixtures("meeting")
def test_a_metric_that_fails_at_first_leaves_the_world_and_exact_charts(ui, page, expect):
    page.goto(ui.url("/run", name="meeting"))
    expect(page.locator(".stage-leaf")).to_have_text([f"account{LONG}"])
    expect(page.locator(".note")).to_contain_text("There are no metrics at tick 0. ")
    expect(page.locator(".note")).to_contain_text("ZeroDivisionError")
    page.get_by_role("button", name="Next tick").click()
    expect(page.locator("figcaption strong")).to_have_text(["0.004", "1", f"{LONG:,}"])

    speeches = page.locator("figure", has_text="speeches")
    speeches.get_by_role("img").hover()
    expect(speeches.get_by_role("status")).to_have_text("tick 30 speeches: 3")


def test_numbers_have_digits_enough_to_tell_them_apart(ui, page):
    page.goto(ui.url("/"))

    def shown(expression):
        return page.evaluate(
            f"import('/static/format.js').then(({{ tellingApart, dollars }}) => {expression})"
        )

    for values, texts in {
        (100.1, 100.38): ["100.1", "100.38"],
        (1000000.25, 1000000.5, 3): ["1,000,000.3", "1,000,000.5", "3"],
        (0.004, -0.0, 2.5e-7, 1e30): ["0.004", "0", "2.5e-7", "1e+30"],
        (0.3, 0.1 + 0.2, 1 / 3): ["0.3", "0.3", "0.33333"],
    }.items():
        assert shown(f"{list(values)}.map(tellingApart({list(values)}))") == texts
    assert shown("[0.014, 0.0000021, 1.5, 1234.567].map(dollars)") == [
        "$0.014",
        "$0.0000021",
        "$1.50",
        "$1,234.57",
    ]


def test_a_copied_command_runs_where_hortus_is_not_on_the_path(gallery, page):
    bare = {"PATH": "/usr/bin:/bin"}
    page.goto(Inspector(gallery, env=bare).url("/code", run=ODD_NAME))
    run_copied(gallery, page, env=bare)

    _, _, advice = gallery.run("resume demo", env=bare).stdout.partition("Try next:\n")
    assert "replay" in advice
    for line in advice.splitlines():
        gallery.spawn("/bin/sh", "-c", line, env=bare).wait(0)
    assert len(list(gallery.root.glob("demo-*.html"))) == 1


def test_a_world_that_cannot_be_loaded_leaves_a_note_and_the_events(gallery, project, page, expect):
    gallery.run("export", ODD_NAME, str(project.root / "shop.hortus"))
    project.run("import shop.hortus")
    ui = Inspector(project)
    page.goto(ui.url("/run", name=ODD_NAME))
    expect(page.get_by_text("The world cannot be shown. This run came from an archive")).to_be_visible()
    expect(page.locator("a.event")).to_have_count(6)


def test_a_wrong_url_says_what_is_wrong(ui, page, expect):
    page.goto(ui.url("/run", name="demo2"))
    expect(page.get_by_text("There is no run named demo2. Did you mean demo?")).to_be_visible()
    assert "404" in page.errors.pop()
    page.goto(ui.url("/run", name="demo", tick="soon"))
    expect(page.get_by_text("World as tick 0 begins")).to_be_visible()


def test_the_token_is_typed_once_and_stays_out_of_the_url(project, page, expect):
    ui = Inspector(project, env={"HORTUS_UI_TOKEN": "open sésame"})
    assert "sésame" not in ui.command.stdout
    page.goto(ui.url("/holds"))
    for token, told in [("guess", "That is not the token."), ("open sésame", "Nothing waits for you")]:
        page.get_by_label("Give the token").fill(token)
        page.keyboard.press("Enter")
        expect(page.get_by_text(told)).to_be_visible()
    expect(page).to_have_url(ui.url("/holds"))
    assert all("401" in page.errors.pop() for _ in range(2))
