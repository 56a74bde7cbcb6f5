import pytest


@pytest.mark.parametrize("prefix", ["", "config.", "env."])
def test_a_nested_key_reaches_the_config(project, prefix):
    config = project.dry(f"play navigation {prefix}env.num_agents=100")["config"]
    assert (config["env"]["num_agents"], config["env"]["max_ticks"]) == (100, 60)


@pytest.mark.parametrize("setting", ["trainer.total_timesteps=10_000_000", "total_timesteps=1e7"])
def test_large_numbers_can_be_written_readably(project, show, setting):
    show("TrainerConfig")
    assert project.dry(f"show navigation {setting}")["config"]["total_timesteps"] == 10_000_000


def test_a_key_reaches_every_item_of_a_list_and_a_number_one(project, show):
    show("list[SimulationConfig]")
    suite = project.dry("show navigation suite=eval env.max_ticks=5 1.num_episodes=2")["config"]
    assert [(one["env"]["max_ticks"], one["num_episodes"]) for one in suite] == [(5, 10), (5, 2), (5, 10)]
    assert "from 0 to 2" in project.refusal("show navigation suite=eval config.3.name=x")


@pytest.mark.parametrize(
    ("setting", "value"),
    [
        ("uris=run://alice.1,random://", ["run://alice.1", "random://"]),
        ("uris=one", ["one"]),
        ("uris=", []),
        ('uris=["a,b"]', ["a,b"]),
        ("sizes=1_000,2", [1000, 2]),
        ("sizes=none", None),
        ("label=007", "007"),
        ("label=none", "none"),
        ("label=a=b,c", "a=b,c"),
        ("loud=yes", True),
        ("weights.b=0.5", {"a": 1, "b": 0.5}),
        ("span.low=20 span.high=30", {"low": 20, "high": 30}),
    ],
)
def test_a_value_is_read_as_its_fields_type(project, setting, value):
    project.write(
        "tools/typed.py",
        """
        from dataclasses import dataclass
        from hortus.recipes import EnvConfig, Tool

        @dataclass
        class Span:
            low: int = 0
            high: int = 10

            def __post_init__(self):
                assert self.low < self.high

        class Typed(Tool[EnvConfig]):
            uris: list[str] = ["fake://"]
            sizes: list[int] | None = [1]
            label: str = ""
            loud: bool = False
            weights: dict[str, float] = {"a": 1}
            span: Span | None = None

            def invoke(self, args): ...
        """,
    )
    field = setting.partition("=")[0].partition(".")[0]
    assert project.dry(f"typed navigation {setting}")[field] == value


def test_a_configs_own_check_is_reported_with_its_line(project, show):
    show("object")
    project.recipe("""
        from dataclasses import dataclass

        @dataclass
        class Span:
            low: int = 0

            def __post_init__(self):
                assert self.low < 10

        def span() -> Span:
            return Span()
    """)
    assert "mine.py, line 9: AssertionError" in project.refusal("show mine low=20")


def test_keys_are_checked_together_whatever_their_order(project):
    env = project.dry("play navigation env.water=0.45 env.walls=0")["config"]["env"]
    assert (env["water"], env["walls"]) == (0.45, 0)


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ("sed=1", "Did you mean seed?"),
        ("num_agents=1", "Did you mean env.num_agents?"),
        ("env.num_agent=1", "Did you mean env.num_agents?"),
        ("limits.concurency=1", "Did you mean limits.concurrency?"),
        ("mode=lockstop", "Did you mean lockstep?"),
        ("seed.x=1", "seed has no keys inside it"),
        ("env.num_agents=many", "env.num_agents=many: Input should be a valid integer"),
        ("env.num_agents=2.5", "valid integer"),
        ("env.num_agents=0", "greater than or equal to 1"),
        ("env.walls=nan", "finite"),
        ("env.walls=0.99", "env.walls=0.99: A garden cannot have"),
        ("env=5", "Cannot use env=5"),
        ('env={"sight":2}', "as env.KEY=VALUE"),
        ("limits.concurrency=0", "limits.concurrency=0"),
        ("limits.outage_s=soon", "limits.outage_s=soon"),
        ("config=other", "the recipe builds the config"),
        ("seed 7", "'seed' is not KEY=VALUE"),
        ("env..walls=0", "is not KEY=VALUE"),
        ("run=a --run b", "disagree"),
    ],
)
def test_a_mistake_is_refused_with_its_cause(project, words, expected):
    assert expected in project.refusal(f"play navigation {words}")
