import pytest

TWO_SIZES = """
@builder("small")
def few() -> EnvConfig:
    return EnvConfig(num_agents=2)

@builder(tag="large")
def many() -> EnvConfig:
    return EnvConfig(num_agents=50)
"""


@pytest.mark.parametrize("future", ["", "from __future__ import annotations"])
@pytest.mark.parametrize(("wanted", "returned"), [("list", "List"), ("List", "list")])
def test_both_spellings_of_a_list_match(project, show, future, wanted, returned):
    show(f"{wanted}[SimulationConfig]")
    project.write(
        "mine.py",
        f"""
        {future}
        from typing import List
        from hortus.recipes import SimulationConfig

        def suite() -> {returned}[SimulationConfig]:
            return [SimulationConfig(name="only")]
        """,
    )
    assert project.dry("show mine.py")["config"][0]["name"] == "only"


def test_imported_private_and_unreadable_functions_are_no_builders(project):
    project.recipe("""
        from functools import cache
        from hortus.recipes.builtin.navigation import env

        def _private() -> EnvConfig: ...
        def sized(agents: int) -> EnvConfig: ...
        def unreadable() -> "Missing": ...

        @cache
        def chosen(hint: "AlsoMissing" = None) -> "EnvConfig":
            return EnvConfig()
    """)
    assert project.dry("play mine")["builder"] == "chosen"


@pytest.mark.parametrize("choice", ["builder=large", "builder=many", "--builder large", "--builder=many"])
def test_a_tag_or_a_name_picks_the_builder(project, choice):
    project.recipe(TWO_SIZES)
    assert project.dry(f"play mine {choice}")["config"]["env"]["num_agents"] == 50


def test_a_tie_lists_what_to_type(project):
    project.recipe(TWO_SIZES)
    message = project.refusal("play mine")
    assert "builder=small" in message and "builder=large" in message
    assert "Did you mean large?" in project.refusal("play mine builder=larg")


@pytest.mark.parametrize("decorator", ["@builder()", "@builder"])
def test_the_default_builder_settles_a_tie(project, decorator):
    project.recipe(f"{TWO_SIZES}\n{decorator}\ndef usual() -> EnvConfig:\n    return EnvConfig()")
    assert project.dry("play mine")["builder"] == "usual"


def test_a_direct_builder_beats_one_that_needs_converting(project):
    project.recipe(f"{TWO_SIZES}\ndef whole() -> SimulationConfig:\n    return SimulationConfig(name='x')")
    assert project.dry("play mine")["builder"] == "whole"
    assert project.dry("play mine builder=small")["builder"] == "few"


def test_suite_picks_among_lists(project, show):
    show("list[SimulationConfig]")
    assert project.dry("show navigation suite=eval")["builder"] == "evals"
    assert project.dry("show navigation builder=curriculum")["builder"] == "curricula"
    assert "suite=eval" in project.refusal("show navigation")
    assert "curriculum, eval" in project.refusal("show navigation suite=exam")
    assert "Give one" in project.refusal("show navigation suite=eval builder=curriculum")


def test_an_unknown_suite_lists_the_suites_alone(project):
    assert project.refusal("sim navigation suite=exam") == (
        "The recipe navigation has no suite 'exam' for this verb. Choose from: curriculum, eval."
    )
    assert "Choose from: curriculum, env, eval" in project.refusal("sim navigation builder=exam")


def test_a_builder_of_another_type_is_refused(project):
    assert "TrainerConfig does not fit" in project.refusal("play navigation builder=trainer")


def test_a_missing_builder_says_why_each_function_is_none(project):
    project.recipe("""
        def trainer() -> TrainerConfig: ...
        def bare(): ...
        def sized(agents) -> EnvConfig: ...
        def typo() -> "EnvConfg": ...
    """)
    message = project.refusal("play mine")
    for part in ("or EnvConfig", "trainer() -> TrainerConfig", "bare() has no", "sized() needs", "EnvConfg"):
        assert part in message


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("1 / 0", "mine.py, line 2: ZeroDivisionError"),
        ("def broken(:", "mine.py, line 2: SyntaxError"),
        ("raise SystemExit(0)", "mine.py, line 2: SystemExit"),
        ("def env() -> EnvConfig:\n    return EnvConfig(agents=3)", "mine.py, line 3: ValidationError"),
        ("def env() -> EnvConfig:\n    pass", "returned None, but its annotation says EnvConfig"),
    ],
)
def test_a_failing_recipe_points_at_the_users_code(project, source, expected):
    project.recipe(source)
    assert expected in project.refusal("play mine")
