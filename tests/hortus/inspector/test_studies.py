"""A study's page."""

from contextlib import closing

from tests.hortus.inspector.inspecting import Inspector, run_copied
from tests.support.scripted_model import ScriptedModel

STUDY = """
from pathlib import Path

import hortus


class Lake(hortus.World[int]):
    stock: float = 0

    def initial(self, context):
        return context.rng.randrange(10)

    def observe(self, state, actor_id):
        return self.stock

    def metrics(self, state):
        return {"fish": self.stock + state / 100}


def fisher(observation):
    if observation.view < 0 and not Path("mended").exists():
        raise ValueError("The lake is dry.")
    return hortus.Decision(action="wait")


def lake(stock):
    return hortus.RunSpec(world=Lake(stock=stock), agents=[hortus.Agent("ann", fisher)], max_ticks=2)


if __name__ == "__main__":
    study = hortus.study("lake", lake, grid={"stock": [100.1, 100.38, -1]}, seeds=range(3), progress=False)
    print(*(f"{row['mean']:.5g}" for row in study.compare("fish")[:2]))
"""


def test_a_study_has_its_grid_its_metrics_its_warnings_and_a_way_on(project, page, expect):
    means = project.python(project.write("lake.py", STUDY)).stdout.split()
    ui = Inspector(project)
    page.goto(ui.url("/"))
    expect(page.get_by_text("Not listed: 9 episodes")).to_be_visible()
    page.get_by_role("link", name="lake", exact=True).click()
    expect(page.get_by_text("3 of the 9 cells of lake are held, and have no result")).to_be_visible()
    expect(page.locator(".note", has_text="is held")).to_contain_text("The lake is dry.")
    fish = page.locator(".metric", has_text="fish")
    expect(fish.locator("td strong")).to_have_text([*means, "–"])  # noqa: RUF001
    expect(fish.get_by_role("row").nth(2)).to_contain_text("+0.28")
    expect(fish.get_by_role("row").last).to_contain_text("0 of 3")

    page.get_by_role("link", name="1 paused").click()
    expect(page.locator(".facts")).to_contain_text("Episode oflake")
    project.write("mended", "")
    run_copied(project, page)
    page.locator(".facts").get_by_role("link", name="lake", exact=True).click()
    expect(page.get_by_text("9 of 9 finished")).to_be_visible()
    expect(page.locator(".heading")).to_contain_text("finished")
    expect(page.locator(".note")).to_have_count(0)


def test_a_policy_that_passes_max_time_s_is_marked_as_cut_short(project, policy, page, expect):
    policy.hold(from_tick=1)
    project.write(
        "race.py",
        """
        from hortus.recipes import EnvConfig, SimulationConfig

        def simulations() -> list[SimulationConfig]:
            return [SimulationConfig(name="race", env=EnvConfig(max_ticks=3), num_episodes=2, max_time_s=1)]
        """,
    )
    project.run(f"sim ./race.py run=race policy_uris={policy.uri}")
    page.goto(Inspector(project).url("/run", name="race"))
    expect(page.locator(".note")).to_contain_text("2 of the 2 cells of race passed max_time_s")
    expect(page.locator(".metric").first).to_contain_text("2 cut short")
    page.locator(".seeds a").first.click()
    expect(page.get_by_role("img", name="A garden")).to_be_visible()


def test_a_spent_budget_is_raised_and_a_cached_reply_leads_to_its_origin(project, page, expect):
    with closing(ScriptedModel()) as model:
        uri = model.uri(input_cost_per_token=1e-4, output_cost_per_token=2e-4)
        keys = "navigation seed=7 env.num_agents=1 env.max_ticks=2 cache=true"
        project.run(f"play {keys} run=paid limits.usd=0.01", f"policy_uri={uri}", code=3)
        page.goto((ui := Inspector(project)).url("/run", name="paid"))
        expect(page.locator(".facts")).to_contain_text("Cost$0.014")
        run_copied(project, page)
        project.run(f"play {keys} run=free", f"policy_uri={uri}")
    page.goto(ui.url("/decision", id=project.json("events free")[0]["request_id"]))
    page.get_by_role("link", name="from the cache").click()
    expect(page.locator(".facts")).to_contain_text("Runpaid")
    expect(page.get_by_text("from the cache")).to_have_count(0)
