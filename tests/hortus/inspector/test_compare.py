"""Two runs side by side."""

import re

from tests.hortus.inspector.inspecting import ODD_NAME, Inspector
from tests.support.gardens import HALFWAY, PLAY, TICKS


def test_two_runs_are_shown_from_where_they_part(ui, page, expect):
    page.goto(ui.url("/run", name="demo"))
    page.get_by_role("link", name="Compare with").click()
    page.get_by_label("Second run").fill("oth")
    expect(page.locator("#runs option[value=other]")).to_have_count(1)
    page.get_by_label("Second run").fill("other")
    page.get_by_role("button", name="Compare").click()
    expect(page.locator(".lead")).to_contain_text(re.compile("They part at tick 12.*chose otherwise"))
    expect(page.get_by_label("Go to tick")).to_have_value("12")
    expect(page.get_by_role("img", name="A garden")).to_have_count(2)
    expect(page.get_by_role("link", name="Open the decision")).to_have_count(2)
    expect(page.get_by_role("row", name="policy of a0 and 5 more FakeModel RandomModel")).to_be_visible()

    page.goto(ui.url("/compare", a="demo", b=ODD_NAME, tick=9))
    expect(page.get_by_text("It ends at tick 3.")).to_be_visible()
    page.goto(ui.url("/compare", a="demo", b="demo"))
    expect(page.get_by_text("They have the same events.")).to_be_visible()


def test_it_does_not_wait_for_the_list_of_runs(ui, page, expect):
    held = []
    page.route("**/api/runs*", lambda route: held.append(route))
    page.goto(ui.url("/compare", a="demo", b="other"))
    expect(page.locator(".lead")).to_contain_text("They part at tick 12")
    assert len(held) == 1
    held[0].continue_()


def test_a_run_that_has_not_ended_has_its_status_and_is_followed(project, garden, policy, page, expect):
    project.run(PLAY, "run=whole")
    playing = garden.start_and_hold()
    page.goto(Inspector(project).url("/compare", a="whole", b="demo"))
    lead = page.locator(".lead")
    expect(lead).to_contain_text(re.compile(f"the same so far.* demo is still playing at tick {HALFWAY}"))
    pausing = project.start("pause demo")
    expect(lead).to_contain_text(f"demo is paused at tick {HALFWAY}")
    expect(page.get_by_text("Its log ends here")).to_have_count(0)

    policy.release()
    pausing.wait(0), playing.wait(3)
    assert project.json("resume demo")["ticks"] == TICKS
    expect(lead).to_have_text("They have the same events.")


def test_runs_that_differ_only_in_instructions_show_those(gallery, ui, page, expect):
    for name in ("yes", "no"):
        gallery.python("hall.py", "told", name, f"Always say {name}")
    page.goto(ui.url("/compare", a="yes", b="no"))
    parting = page.locator("section", has=page.locator(".lead"))
    expect(parting).to_contain_text("ann had other instructions.")
    expect(parting.locator("h3 + pre")).to_have_text(["Always say yes", "Always say no"])
    expect(parting).not_to_contain_text("speeches")
    assert re.findall("instructions: (.*)", gallery.run("diff yes no", code=None).stdout) == [
        "Always say yes",
        "Always say no",
    ]
