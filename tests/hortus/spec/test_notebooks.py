"""Promise 8 in a real Jupyter kernel, whose cells are edited and run again."""

import ast
from textwrap import dedent

import pytest

from tests.hortus.spec.programs import HELPER, PROBE, PROGRAMS
from tests.support.kernels import Kernel
from tests.support.scripted_model import require_agent_libraries


@pytest.fixture
def kernel(project):
    project.write("helper.py", HELPER)
    kernel = Kernel(project)
    assert kernel(PROBE) == ""
    yield kernel
    kernel.client.stop_channels()


def test_every_program_works_with_a_cell_for_each_statement_and_all_in_one_kernel(kernel):
    for name, (body, wanted) in PROGRAMS.items():
        assert kernel(*map(ast.unparse, ast.parse(dedent(body)).body)) == wanted, name


def test_cells_that_are_edited_fail_or_use_magics(kernel):
    assert kernel("rate = 1", "def value(): return rate", "check(name='first')") == "1"
    assert kernel("rate = 2", "check()") == "2"
    assert kernel("def value(): return -rate", "check()") == "-2"
    assert kernel("1 / 0\ndef value(): return 'never defined'", "check()") == "division by zero -2"
    assert kernel("def value(:", "check()").endswith("-2")
    assert kernel("%%capture\ndef value(): return 10 * rate", "check()") == "20"
    assert kernel("import asyncio\nrate = await asyncio.sleep(0, 3)", "check()") == "30"
    assert kernel("print(hortus.open('first').state)") == "1"


def test_a_notebooks_run_is_read_forked_and_exported_without_the_notebook(project, kernel):
    assert kernel("rate = 4", "unrelated = 1 / 0", "def value(): return rate", "check(name='r')").endswith(
        "4"
    )
    assert project.json("replay --run r")["state"] == "4"
    assert project.json("fork r --at-tick 1 max_ticks=3")["status"] == "finished"
    project.run("export r r.hortus")
    assert project.json("replay --archive r.hortus --accept-code")["state"] == "4"
    project.run("code r --write out")
    written = (project.root / "out/hortus_notebook.py").read_text()
    assert "def value(): return rate" in written and "unrelated" not in written


def test_a_class_that_still_uses_an_older_one_is_refused(kernel):
    again = "class Seen(hortus.Event):\n    text: str\n    extra: int = 0"
    assert "uses an older Seen" in kernel("def value(): return 1", again, "check()")
    assert kernel(PROBE, "check()") == "1"


def test_resuming_a_finished_run_warns_that_a_cell_has_changed(kernel):
    start = "print(probe(name='r', if_exists='resume').state)"
    assert kernel("rate = 1", "def value(): return rate", start, start) == "1 1"
    assert "from before the value of rate changed" in kernel("rate = 2", start)
    assert "the definition of value" in kernel("def value(): return 0", start)


def test_an_objective_a_tool_and_a_policy_from_cells(kernel):
    solve = "print(round(hortus.solve(miss, x0=[0.0], method='SLSQP', progress=False).x[0], 3))"
    assert (
        kernel("import numpy as np", "goal = np.array([2.0])", "def miss(x): return (x - goal) @ (x - goal)")
        == ""
    )
    assert (
        kernel(solve, "goal += 3", solve, "def miss(x): return (x[0] + goal[0]) ** 2", solve)
        == "2.0 5.0 -5.0"
    )
    cell = """
    @hortus.tool(effect="pure")
    def look_up(item: str):
        return goal[0] * len(item)

    class Asker:
        async def decide(self, observation):
            return hortus.Decision(action="look_up", arguments={"item": item})

    item = "tea"
    spec = hortus.RunSpec(agents=[hortus.Agent("a", policy=Asker, tools=[look_up])], max_ticks=1)
    print(next((await hortus.arun(spec, progress=False)).events()).payload["value"])
    """
    assert kernel(cell) == "15.0"


def test_the_audit_finds_set_order_in_a_cell(kernel):
    audit = "hortus.testing.run(hortus.RunSpec(world=Probe(), agents=[hortus.Agent('a')], max_ticks=1))"
    assert "order of a set" in kernel("import hortus.testing", "def value(): return list({'a', 'b'})", audit)


def test_a_langgraph_graph_that_is_built_over_several_cells(kernel):
    require_agent_libraries("langgraph")
    cells = [
        "from typing import TypedDict\nfrom langgraph.graph import START, StateGraph",
        "class Count(TypedDict):\n    n: int",
        "def add(state): return {'n': state['n'] + step}",
        "builder = StateGraph(Count)",
        "for name in 'abcd':\n    builder.add_node(name, add)",
        "builder.add_edge(START, 'a')\nfor pair in ('ab', 'bc', 'cd'):\n    builder.add_edge(*pair)",
        "graph, step = builder.compile(), 2",
        "def value(): return graph.invoke({'n': 1})",
    ]
    assert kernel(*cells, "check()") == "{'n': 9}"
