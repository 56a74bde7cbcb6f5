"""Each view in a browser. The `page` fixture fails a test on any error in the console."""

import re
import shlex
from contextlib import closing

from tests.hortus.inspector.inspecting import MARKUP, ODD_NAME, Inspector, add_shop
from tests.support.gardens import HALFWAY, TICKS
from tests.support.scripted_model import Failure, ScriptedModel, decision, require_litellm


def assert_markup_is_text(page, expect):
    expect(page.locator("main")).to_contain_text(MARKUP)
    expect(page.locator("main img, main b")).to_have_count(0)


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
    expect(page.get_by_label("Go to tick")).to_have_value(str(TICKS - 1))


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
    assert [program, *words] == ["hortus", "fork", "other", "--at-tick", "14"]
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


def test_a_models_decision_has_its_prompt_attempts_and_errors(gallery, ui, page, expect):
    require_litellm()
    with closing(ScriptedModel("ollama")) as model:
        model.script(Failure(500), MARKUP, decision("drink"))
        gallery.run("play navigation run=model env.num_agents=1 env.max_ticks=1", f"policy_uri={model.uri()}")
    page.goto(ui.url("/"))
    page.get_by_label("Request or event id").fill(ui.get("events", run="model")["rows"][0]["event_id"])
    page.keyboard.press("Enter")

    expect(page.locator(".attempt .badge")).to_have_text(["network failure", "invalid input", "ok"])
    page.get_by_text("Prompt, 2 messages").click()
    expect(page.get_by_text('You are "a0". This is tick 0').first).to_be_visible()
    expect(page.get_by_role("cell", name="execute")).to_be_visible()
    assert_markup_is_text(page, expect)


def test_two_runs_are_shown_from_where_they_part(ui, page, expect):
    page.goto(ui.url("/run", name="demo"))
    page.get_by_role("link", name="Compare with").click()
    page.get_by_label("Second run").select_option("other")
    page.get_by_role("button", name="Compare").click()
    expect(page.locator(".lead")).to_contain_text(re.compile("They part at tick 12.*chose otherwise"))
    expect(page.get_by_label("Go to tick")).to_have_value("12")
    expect(page.get_by_role("img", name="A garden")).to_have_count(2)
    expect(page.get_by_role("link", name="Open the decision")).to_have_count(2)

    page.goto(ui.url("/compare", a="demo", b=ODD_NAME, tick=9))
    expect(page.get_by_text("It ends at tick 3.")).to_be_visible()
    page.goto(ui.url("/compare", a="demo", b="demo"))
    expect(page.get_by_text("They have the same events.")).to_be_visible()


def test_a_solve_shows_its_convergence(gallery, ui, page, expect):
    gallery.write(
        "bowl.py", "def bowl(x):\n    return (x[0] - 1) ** 2 + x[1] ** 2\ndef side(x):\n    return x[1]"
    )
    gallery.run("register bowl.py --yes")
    gallery.run("solve --run bowl --objective bowl --constraint 'side >= 2' --x0=0,0")
    steps = ui.get("report", run="bowl")["fields"]["steps"]
    assert (steps[0]["objective"], steps[0]["best"]) == (1, None)  # Lower than the optimum, but not feasible.
    assert round(steps[-1]["best"], 3) == 4

    page.goto(ui.url("/run", name="bowl"))
    expect(page.get_by_role("img", name="objective: between")).to_be_visible()
    expect(page.get_by_role("img", name="violation: between")).to_be_visible()
    page.locator("a.event", has_text="evaluate").first.click()
    expect(page.get_by_role("heading", name="A call of bowl")).to_be_visible()


def test_a_sim_compares_its_policies_and_leads_to_its_episodes(gallery, ui, page, expect):
    gallery.run("sim navigation suite=eval run=set episodes=1 env.max_ticks=3 policy_uris=fake://,random://")
    page.goto(ui.url("/"))
    expect(page.get_by_text("Not listed: 6 finished episodes")).to_be_visible()
    page.get_by_role("link", name="set", exact=True).click()
    expect(page.locator("section", has_text="Comparison").locator("code")).to_have_text(
        ["fake://", "random://"] * 3
    )
    page.locator("section", has_text="Reward").get_by_role("link").first.click()
    expect(page.get_by_role("img", name="A garden")).to_be_visible()


def test_holds_are_approved_denied_and_resolved(project, page, expect):
    add_shop(project)
    project.python("shop.py", "holds", "desk", MARKUP)
    ui = Inspector(project)
    page.goto(ui.url("/run", name="desk"))
    page.get_by_role("link", name="See 3 holds").click()
    assert_markup_is_text(page, expect)

    ann, bob, cy = (page.locator(".hold").nth(seat) for seat in range(3))
    ann.get_by_role("button", name="Approve").click()
    expect(ann).to_contain_text("hortus resume desk")
    bob.get_by_role("button", name="Deny").click()
    expect(bob).to_contain_text("Denied.")
    for result, told in [("sent", "The result must be JSON"), ('"sent"', "Resolved as done.")]:
        cy.get_by_label("Result as JSON").fill(result)
        cy.get_by_role("button", name="Resolve as done").click()
        expect(cy).to_contain_text(told)
    assert "400" in page.errors.pop()
    assert (
        ui.settle(id=bob.locator("code.muted").inner_text(), answer="approved").refusal[1]
        == "already_settled"
    )

    project.run("resume desk")
    payloads = {each["actor_id"]: each["payload"] for each in project.json("events desk")}
    assert [payloads["ann"]["value"], payloads["bob"]["code"], payloads["cy"]["value"]] == [
        "paid",
        "denied",
        "sent",
    ]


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


STEPPING = """
import hortus


async def policy(observation, turn: hortus.Turn):
    return hortus.Decision(action="wait", reason=await turn.ask({uri!r}, "How is the lake?", name="think"))


if __name__ == "__main__":
    agents = [hortus.Agent("ann", policy=policy), hortus.Agent("me", policy="human://", instructions="Be kind.")]
    hortus.run(hortus.RunSpec(agents=agents, max_ticks=1), name="demo")
"""


def test_a_turn_shows_its_steps_and_a_person_their_turn(project, page, expect):
    with closing(ScriptedModel()) as model:
        model.script(MARKUP)
        project.python(project.write("stepping.py", STEPPING.format(uri=model.uri())))
    ui = Inspector(project)
    page.goto(ui.url("/decision", id=project.json("table demo steps")[0]["request_id"]))
    expect(page.locator(".stages")).to_contain_text("1. think")
    expect(page.locator(".stages")).to_contain_text("How is the lake?")
    assert_markup_is_text(page, expect)

    page.goto(ui.url("/holds"))
    expect(page.locator(".hold")).to_contain_text("Be kind.")
    expect(page.locator(".hold")).to_contain_text("hortus answer")
