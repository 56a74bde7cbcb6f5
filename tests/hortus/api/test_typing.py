import re
from pathlib import Path

import pytest

EXAMPLE = Path(__file__).parents[3] / "examples" / "market.py"
MISTAKES = """
class Wrong(Market):
    def initial(self, context: hortus.Context) -> int:  # override
        return 0


def mistakes(run: hortus.Run) -> None:
    Market(starting_cash="lots")  # arg-type
    Traded(1, 2).price = 3  # misc
    hortus.Agent("a", wake="never")  # arg-type
    hortus.run(spec(), if_exists="replace")  # arg-type
    hortus.testing.run(spec()).digets  # attr-defined
    run.table("decision")  # arg-type
    hortus.Wrold  # attr-defined
"""


def test_mypy_strict_accepts_a_typed_world_and_finds_its_mistakes(project):
    pytest.importorskip("mypy")
    source = project.write("world.py", EXAMPLE.read_text() + MISTAKES).read_text()
    marked = (re.search(r"  # ([a-z-]+)$", line) for line in source.splitlines())
    expected = [(str(number), match[1]) for number, match in enumerate(marked, 1) if match]
    said = project.python("-m", "mypy", "--strict", "world.py", code=1).stdout
    assert set(re.findall(r"^[\w/.]+:(\d+): error: .*\[([a-z-]+)\]$", said, re.MULTILINE)) == set(expected)
