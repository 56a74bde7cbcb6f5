import pytest

SEVEN = """
from hortus.recipes import EnvConfig

print("loading")

def env() -> EnvConfig:
    print("building")
    return EnvConfig(num_agents=7)
"""


@pytest.mark.parametrize(
    ("file", "name"),
    [
        ("recipes/mine.py", "mine"),
        ("experiments/recipes/mine.py", "mine"),
        ("recipes/navigation.py", "navigation"),
        ("é/lr=3/mine.py", "é/lr=3/mine.py"),
    ],
)
def test_a_recipe_is_found_and_its_prints_leave_the_json_whole(project, file, name):
    project.write(file, SEVEN)
    assert project.dry(f"play {name}")["config"]["env"]["num_agents"] == 7


@pytest.mark.parametrize("name", ["", "navigaton", "gone.py", "x" * 5000 + ".py"], ids=lambda name: name[:9])
def test_a_missing_recipe_lists_those_there_are(project, name):
    assert "Choose from: arena, navigation" in project.refusal(f"play {name}")


def test_the_list_shows_which_builders_fit(project):
    [entry] = project.json("play navigation --list")
    assert [(one["name"], one["tag"], one["fits"]) for one in entry["builders"]] == [
        ("env", None, True),
        ("evals", "eval", False),
        ("curricula", "curriculum", False),
        ("trainer", None, False),
    ]


def test_a_broken_recipe_does_not_spoil_the_whole_list(project):
    project.recipe("1 / 0")
    output = project.run("play --list").stdout
    assert "ZeroDivisionError" in output and "evals [eval]" in output
    assert "ZeroDivisionError" in project.refusal("play mine --list")
