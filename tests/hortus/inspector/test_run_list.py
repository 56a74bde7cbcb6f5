"""The list of runs, a page at a time."""

from bus import runs
from bus.connection.location import Location
from bus.storage.specs import read_spec
from contracts.spec import Limits
from tests.hortus.inspector.inspecting import Inspector
from tests.support.gardens import PLAY


def test_a_long_list_comes_in_pages_and_a_poll_costs_no_more_for_it(project, server, page, expect):
    def add_runs(numbers):
        for number in numbers:
            added = runs.create(store, f"run{number}", spec, Limits())
            runs.stop(store, added.uid, "paused" if number == 3 else "cancelled")

    def commands_of_a_poll():
        counts = []
        for _ in range(2):  # The first poll reads what it will remember.
            counts.append(store.client.info("stats")["total_commands_processed"])
            for route in ("runs", "machinery", "holds"):
                ui.get(route)
        return store.client.info("stats")["total_commands_processed"] - counts[-1]

    project.run(PLAY, "run=first")
    store, ui = Location(redis_url=server.url).open(), Inspector(project)
    spec = read_spec(store, project.json("events first")[0]["event_id"].partition("-")[0], 0)
    add_runs(range(25))
    few = commands_of_a_poll()
    add_runs(range(25, 200))
    assert commands_of_a_poll() == few
    store.close()

    page.goto(ui.url("/"))
    names = page.locator("td strong")
    expect(names).to_have_text([f"run{number}" for number in range(199, 179, -1)])
    page.get_by_role("button", name="Older").click()
    expect(names.first).to_have_text("run179")
    page.reload()
    expect(names.first).to_have_text("run179")
    page.get_by_label("Filter runs").fill("FIRS")
    expect(names).to_have_text(["first"])
    page.get_by_label("Filter runs").fill("")
    page.get_by_label("Only unfinished").check()
    expect(names).to_have_text(["run3"])
