"""Following what agents said and why: the transcript, an agent's page, and a turn's steps."""

from contextlib import closing

import pytest

from examples import market, town
from tests.hortus.inspector.hall import SPEECH
from tests.hortus.inspector.inspecting import MARKUP, ODD_NAME, assert_markup_is_text
from tests.support.scripted_model import Failure, Reply, Said, ScriptedModel, decision


@pytest.fixture(scope="module")
def rumour(gallery):
    gallery.python(town.__file__)
    return [each for each in gallery.json("events town") if each["kind"] == "hortus.message"]


def test_a_transcript_has_each_message_with_its_sender_and_recipient(rumour, ui, page, expect):
    page.goto(ui.url("/run", name="town"))
    first = page.locator(".event", has_text="hortus.message").first
    expect(first).to_contain_text("adato bo")
    expect(first).to_contain_text(rumour[0]["payload"]["text"])

    page.get_by_role("link", name="Transcript").click()
    page.get_by_label("Filter by kind").fill("hortus.message")
    shown = [f"{each['actor_id']} to {each['payload']['to']}" for each in rumour[:50]]
    expect(page.locator(".line .who")).to_have_text(shown)
    expect(page.locator(".line .said")).to_have_text([each["payload"]["text"] for each in rumour[:50]])

    page.get_by_label("Filter by agent").fill("cleo")
    expect(page.locator(".line .who")).to_have_text([line for line in shown if "cleo" in line])
    assert {"bo to cleo", "cleo to dev"} == set(page.locator(".line .who").all_inner_texts())


@pytest.mark.usefixtures("meeting")
def test_a_worlds_own_speech_is_whole_and_can_be_searched(ui, page, expect):
    page.goto(ui.url("/transcript", run="meeting"))
    expect(page.locator(".line").first).to_contain_text(SPEECH)
    expect(page.locator(".line", has_text="bo to ann")).to_contain_text("words: No")

    page.get_by_label("Search the text").fill("LAST WORD.")
    expect(page.locator(".line .who")).to_have_text(["ann to all"])
    expect(page.locator("mark")).to_have_text("last word.")
    page.get_by_label("Search the text").fill("(")
    expect(page.get_by_text("No message matches.")).to_be_visible()

    page.goto(ui.url("/transcript", run="meeting", agent="cy"))
    expect(page.locator(".line .who")).to_have_text(["ann to all", "cy to ann"])
    page.get_by_role("link", name="Why").first.click()
    expect(page.locator(".stages")).to_contain_text("They must know")

    for path in ("/transcript", "/agent"):
        page.goto(ui.url(path, run=ODD_NAME))
        assert_markup_is_text(page, expect)


@pytest.mark.usefixtures("meeting")
def test_an_agents_page_has_its_turns_in_order_with_its_notes_and_state(ui, page, expect):
    page.goto(ui.url("/transcript", run="meeting"))
    page.get_by_role("link", name="ann", exact=True).first.click()
    turns, state = page.locator(".turn > p strong"), page.locator("aside section").last
    for link, numbers in [(None, range(25)), ("Later", range(25, 50)), ("Last", range(50, 60))]:
        if link:
            page.get_by_role("link", name=link, exact=True).first.click()
        expect(turns).to_have_text([f"Turn {number}" for number in numbers])
        expect(state).to_have_text(f"State after turn {numbers[-1]}turns{numbers[-1] + 1}")
        expect(page.locator("aside")).to_contain_text("Bo took too much.")
    expect(page.locator("aside")).to_contain_text("chair")

    page.get_by_label("Agent", exact=True).fill("boo")
    page.keyboard.press("Enter")
    expect(page.get_by_text("meeting has no agent boo. Did you mean bo?")).to_be_visible()
    assert "404" in page.errors.pop()


@pytest.mark.usefixtures("meeting")
def test_a_turn_leads_to_its_neighbours_and_a_message_to_its_sending(ui, page, expect):
    def expect_turn(title):
        expect(page.get_by_role("heading", name=title, exact=True)).to_be_visible()

    page.goto(ui.url("/agent", run="meeting", id="bo", page="last"))
    page.get_by_role("link", name="ann to bo, tick 57").click()
    expect_turn("ann at tick 57")
    for tick in (58, 59):
        page.get_by_role("link", name="Next turn").click()
        expect_turn(f"ann at tick {tick}")
    expect(page.get_by_role("link", name="Next turn")).to_have_count(0)
    page.get_by_role("link", name="ann, turn 59").click()
    expect(page.locator("#turn-59")).to_be_in_viewport()

    page.goto(ui.url("/agent", run="meeting", id="bo"))
    page.get_by_role("link", name="Turn 2", exact=True).click()
    page.get_by_role("link", name="ann to bo, tick 1").click()
    expect_turn("ann at tick 1")
    page.get_by_role("link", name="Previous turn").click()
    expect_turn("ann at tick 0")
    expect(page.get_by_role("link", name="Previous turn")).to_have_count(0)


def test_among_a_thousand_agents_each_row_says_who_acted(gallery, ui, page, expect):
    script = "import hortus, market; hortus.run(market.spec(4, 996, ticks=1), name='crowd', progress=False)"
    gallery.python("-c", script, env={"PYTHONPATH": market.__file__.removesuffix("market.py")})
    page.goto(ui.url("/run", name="crowd"))
    actors = page.locator(".event .actor")
    expect(actors).to_have_count(50)
    assert actors.evaluate_all("all => all.every((each) => each.scrollWidth <= each.clientWidth)")

    page.get_by_label("Filter by agent").fill("LER99")
    expect(actors).to_have_count(7)
    assert sorted(actors.all_inner_texts()) == ["gambler99", *(f"gambler99{n}" for n in range(6))]
    page.get_by_label("Filter by agent").fill("gambler99")
    expect(actors).to_have_text(["gambler99"])


def test_each_step_has_its_prompt_reply_reasoning_and_cost(gallery, ui, page, expect):
    with closing(ScriptedModel()) as model:
        model.script(Failure(500), Reply(MARKUP, reasoning="Let me count the boats."), Said("Quite sure."))
        gallery.python(
            "hall.py", "warden", "warden", model.uri(input_cost_per_token=1e-4, output_cost_per_token=2e-4)
        )
    page.goto(ui.url("/agent", run="warden"))
    page.get_by_role("link", name="Turn 0").click()
    think, through_sdk, fine = (page.locator(".step").nth(place) for place in range(3))
    expect(think.locator("p").first).to_contain_text("100 tokens in, 20 out · $0.014")
    expect(think.locator(".attempt .badge")).to_have_text(["network failure", "ok"])
    expect(think.get_by_text("Who took too much?")).to_be_visible()
    think.get_by_text("Reasoning").click()
    expect(think.get_by_text("Let me count the boats.")).to_be_visible()
    expect(through_sdk.locator("h3 + pre")).to_have_text(["Are you sure?", "Quite sure."])
    expect(fine).to_contain_text('{"boat":"north"}')
    assert_markup_is_text(page, expect)

    page.goto(ui.url("/holds"))
    card = page.locator(".hold", has_text="warden")
    expect(card).to_contain_text("ann asks to call fine at tick 0.")
    expect(card.locator("blockquote")).to_have_text("its model's last replyQuite sure.")


@pytest.mark.parametrize("answers", [(), ("no JSON",)], ids=["at first", "in a repair"])
def test_a_request_that_got_no_reply_shows_the_prompt_that_was_sent(gallery, ui, page, expect, answers):
    name = f"refused{len(answers)}"
    with closing(ScriptedModel()) as model:
        model.script(*answers, Failure(401))
        gallery.python("hall.py", "model", name, model.uri())
    page.goto(ui.url("/agent", run=name))
    page.get_by_role("link", name="Turn 0").click()
    failed = page.locator(".step").last
    expect(failed).to_contain_text("bad_credentials")
    expect(failed.locator("details[open] pre")).to_have_text(
        [it["content"] for it in model.requests[-1].chat]
    )
    expect(page.locator(".facts")).to_contain_text("scripted")


def test_a_models_decision_has_its_prompts_attempts_and_errors(gallery, ui, page, expect):
    with closing(ScriptedModel("ollama")) as model:
        model.script(Failure(500), MARKUP, decision("drink"))
        gallery.run("play navigation run=model env.num_agents=1 env.max_ticks=1", f"policy_uri={model.uri()}")
    page.goto(ui.url("/"))
    page.get_by_label("Request or event id").fill(ui.get("events", run="model")["rows"][0]["event_id"])
    page.keyboard.press("Enter")

    expect(page.locator(".step > p .badge")).to_have_text(["invalid input", "ok"])
    expect(page.locator(".attempt .badge")).to_have_text(["network failure", "invalid input"])
    expect(page.get_by_text('You are "a0". This is tick 0').first).to_be_visible()
    expect(page.get_by_role("cell", name="execute")).to_be_visible()
    assert_markup_is_text(page, expect)
