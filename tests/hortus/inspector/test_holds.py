"""Answering holds, and playing an agent, in a browser."""

from tests.hortus.inspector.hall import LONG
from tests.hortus.inspector.inspecting import MARKUP, Inspector, add_files, assert_markup_is_text, run_copied


def test_holds_are_approved_denied_and_resolved(project, page, expect):
    add_files(project)
    project.python("shop.py", "holds", "desk", MARKUP)
    ui = Inspector(project)
    page.goto(ui.url("/run", name="desk"))
    page.get_by_role("link", name="See 3 holds").click()
    assert_markup_is_text(page, expect)

    ann, bob, cy = (page.locator(".hold", has_text=f"{name} asks to call") for name in ("ann", "bob", "cy"))
    expect(ann.locator("blockquote").last).to_have_text("its reasonThe customer is right")
    ann.get_by_role("button", name="Approve").click()
    expect(ann).to_contain_text("hortus resume desk")
    bob.get_by_role("button", name="Deny").click()
    expect(bob).to_contain_text("Denied.")
    for result, told in [("sent", "The result must be JSON"), ('{"a": 1, "b": 2}', "Resolved as done.")]:
        cy.get_by_label("Result as JSON").fill(result)
        cy.get_by_role("button", name="Resolve as done").click()
        expect(cy).to_contain_text(told)
    assert "400" in page.errors.pop()

    # These are what a second browser sends, which has not noticed the first.
    denied, done = (card.locator("code.muted").inner_text() for card in (bob, cy))
    assert ui.settle(id=denied, answer="approved").refusal[1] == "already_settled"
    for other in ("", '"lost"', '{"a": true, "b": 2}'):
        assert ui.settle(id=done, answer="done", result=other).refusal[1] == "already_settled"
    assert ui.settle(id=done, answer="done", result='{"b": 2, "a": 1}').status == 200

    run_copied(project, cy)
    payloads = {each["actor_id"]: each["payload"] for each in project.json("events desk")}
    results = [payloads["ann"]["value"], payloads["bob"]["code"], payloads["cy"]["value"]]
    assert results == ["paid", "denied", {"a": 1, "b": 2}]


def test_a_person_plays_with_a_form_made_from_the_schemas(project, page, expect):
    add_files(project)
    project.python("hall.py", "player", "game")
    page.goto(Inspector(project).url("/holds"))
    card = page.locator(".hold").first
    for text in ("me is to move at tick 0.", "Be kind.", "speeches"):
        expect(card.get_by_text(text).first).to_be_visible()

    card.get_by_label("Action").select_option("propose")
    expect(card).to_contain_text("For each boat · at least 1")
    card.get_by_label("tone").select_option("angry")
    card.get_by_label("is_urgent").select_option("true")
    for name, text in {"title": "12", "share": ".25", "Your reason": "It is time"}.items():
        card.get_by_label(name).fill(text)
    for tons, backers, told in [
        ("0", '["bo"]', "tons: 0 is less than the minimum of 1"),
        ("5", "bo", "backers must be JSON"),
        (f"00{LONG}", '["bo"]', "You chose propose."),
    ]:
        card.get_by_label("tons").fill(tons)
        card.get_by_label("backers").fill(backers)
        card.get_by_role("button", name="Take the turn").click()
        expect(card).to_contain_text(told)
    assert all("400" in page.errors.pop() for _ in range(2))

    run_copied(project, card, code=3)
    expect(page.locator(".hold").last).to_contain_text("me is to move at tick 1.")
    chosen = project.json("trace", project.json("events game")[0]["request_id"])["decision"]
    given = {
        "tons": LONG,
        "tone": "angry",
        "title": "12",
        "is_urgent": True,
        "share": 0.25,
        "backers": ["bo"],
    }
    assert (chosen["arguments"], chosen["reason"]) == (given, "It is time")
