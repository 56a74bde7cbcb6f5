import pytest

from hortus.studies.statistics import Row, _table, ci95

TINY = "sim navigation builder=env env.num_agents=1 env.max_ticks=2"
FRAGILE = """
import hortus

class Policy:
    async def decide(self, observation):
        return hortus.Decision(action=WHAT)
"""


def stories(report):
    return [(each["seed"], each["reward"], each["digest"]) for each in report["episodes"]]


def test_policies_and_a_sweep_share_seeds_and_each_episode_is_a_run(project):
    line = "sim arena builder=env max_ticks=3 seed=7 episodes=2 sweep.env.num_agents=1,2"
    report = project.json(line, "policy_uris=random://,fake://")
    assert [(row["simulation"], row["policy_uri"]) for row in report["summary"]] == [
        (f"arena env.num_agents={agents}", uri) for agents in (1, 2) for uri in ("random://", "fake://")
    ]
    assert [each["seed"] for each in report["episodes"]] == [7, 8] * 4
    assert report["decisions"] == 4 * 3 * (1 + 2)

    last, (first_row, second_row) = report["episodes"][-1], report["summary"][2:]
    assert second_row["difference"] == pytest.approx(second_row["mean_reward"] - first_row["mean_reward"])
    assert project.json("replay --run", last["run"])["digest"] == last["digest"]
    assert project.json("play arena max_ticks=3 seed=8 env.num_agents=2")["digest"] == last["digest"]
    assert "95% interval" in project.run("resume", report["run"]).stdout


def test_a_killed_set_goes_on_with_no_recipe_and_repeats_no_finished_episode(project, policy):
    recipe = project.write(
        "recipes/two.py",
        """
        from hortus.recipes import EnvConfig, SimulationConfig

        def suite() -> list[SimulationConfig]:
            envs = [EnvConfig(num_agents=1, max_ticks=ticks) for ticks in (2, 4)]
            return [SimulationConfig(name=f"{env.max_ticks} ticks", env=env) for env in envs]
        """,
    )
    calm = project.json("sim two")
    policy.hold(from_tick=3)
    project.start(f"sim two run=set at_once=1 policy_uris={policy.uri}")
    policy.wait_for_calls(1, tick=3)
    project.kill_everything()
    recipe.unlink()
    policy.release()
    assert stories(project.json("resume set")) == stories(calm)
    assert [call.tick for call in policy.repeats()] == [3]


def test_a_recipe_imports_from_the_working_directory_and_so_do_the_workers(project):
    project.write("experiments/recipes/_sizes.py", "AGENTS = 2")
    project.write("words.py", "WHAT = 'wait'")
    project.write("waiting.py", f"from words import WHAT\n{FRAGILE}")
    project.write(
        "experiments/recipes/mine.py",
        """
        import hortus
        from experiments.recipes._sizes import AGENTS
        from waiting import Policy

        def run() -> hortus.RunSpec:
            return hortus.RunSpec(agents=[hortus.Agent(f"a{n}", policy=Policy) for n in range(AGENTS)], max_ticks=1)
        """,
    )
    assert project.json("sim mine")["decisions"] == 2


@pytest.mark.parametrize("accept", ["--accept-code", "accept_code=true"])
def test_a_held_episode_pauses_the_set_and_says_why(project, accept):
    project.write("fragile.py", FRAGILE)
    paused = project.run(TINY, "run=set", "episodes=2", "policy_uris=python://fragile.py:Policy", code=3)
    assert "is held (dead_letter)" in paused.stdout and "fragile.py, line 5: NameError" in paused.stdout
    assert "hortus resume set --accept-code" in paused.stderr
    assert "driven by its command" in project.run("resume set --detach", code=2).stderr
    project.write("fragile.py", FRAGILE.replace("WHAT", "'wait'"))
    assert [each["status"] for each in project.json("resume set", accept)["episodes"]] == ["finished"] * 2


def test_an_episode_is_cut_off_at_its_time(project, policy):
    policy.hold(from_tick=0)
    command = project.start(TINY, "max_time_s=0.01", f"policy_uris={policy.uri}", "limits.call_timeout_s=1")
    assert "passed max_time_s" in command.wait(0).stdout


def test_the_interval_is_students():
    assert ci95([1, 2, 3]) == pytest.approx((2 - 2.4841, 2 + 2.4841), abs=1e-4)
    assert ci95([1]) is None


@pytest.mark.parametrize(("means", "shown"), [((0.5, 1.25), "0.50"), ((0.004, 0.001), "0.004")])
def test_the_report_has_digits_enough_to_tell_the_means_apart(means, shown):
    rows = [Row("s", "p", 1, mean, None, None, None) for mean in means]
    assert list(_table(rows))[1].split()[3] == shown
