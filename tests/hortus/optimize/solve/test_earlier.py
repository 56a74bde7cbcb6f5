"""What a solve says of its functions and its earlier evaluations, and what it pays for."""

import pytest

PLATE = """
from pathlib import Path


def plate(a, b):
    with Path({diary!r}).open("a") as file:
        print(a, b, file=file)
    return dict(mass=a + b, leak=1e-7 / a)


def cost(p, q, r):
    return p * r


def fragile(a):
    return dict(cost=1 / (a - 2))
"""
VARIABLES = "--variable a={min=1,max=3} --variable b={min=1,max=3}"


@pytest.fixture
def calls(project):
    diary = project.write("diary", "")
    project.write("plate.py", PLATE.format(diary=str(diary)))
    project.run("register plate.py --yes --no-probe")
    return lambda: diary.read_text().splitlines()


def test_variables_that_are_passed_in_order_are_shown(project, calls):
    sampled = project.run(f"sample --objective cost {VARIABLES} --variable n={{min=1,max=3}} --lhs 1")
    assert "cost(p=a, q=b, r=n)" in sampled.stderr
