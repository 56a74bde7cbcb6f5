"""The generated pages of the reference match the code, and the hand-written lists are complete."""

import ast
import re
from collections import Counter

import pytest

from scripts import make_reference
from scripts.make_reference import PACKAGES, REFERENCE, ROOT


@pytest.fixture(scope="module")
def generated():
    return make_reference.pages()


@pytest.fixture(scope="module")
def trees():
    return make_reference.source_trees()


def test_the_generated_pages_are_up_to_date(generated):
    stale = [path.name for path, text in generated.items() if not path.exists() or path.read_text() != text]
    assert not stale, "Run `python scripts/make_reference.py`, and commit the pages that it writes."


def test_the_generated_pages_name_no_internal_module(generated):
    public = {path for module in make_reference.MODULES for path, _ in make_reference.public_names(module)}
    dotted = re.findall(rf"\b(?:{'|'.join(PACKAGES)})(?:\.\w+)+", "\n".join(generated.values()))
    assert set(dotted) - public - set(make_reference.MODULES) == set()


def test_every_error_code_has_one_meaning(trees):
    explained = Counter(make_reference.explained_codes())
    unexplained = sorted(set(make_reference.error_codes(trees)) - set(explained))
    assert not unexplained, "Say what each of these codes means, in scripts/error_codes.toml."
    assert [code for code, count in explained.items() if count > 1] == []


def test_no_meaning_outlives_its_error_code(trees):
    texts = {node.value for tree in trees for node in ast.walk(tree) if isinstance(node, ast.Constant)}
    gone = set(make_reference.explained_codes()) - texts - set(make_reference.error_codes(trees))
    assert not gone, "scripts/error_codes.toml explains codes that the source no longer has."


def test_the_scan_finds_a_code_however_it_is_passed():
    source = """
CONSTANT = "in_a_constant"
class Narrower(InvalidInput): ...
def record(status: str, code: str): ...
def work(unit):
    unit = "usd" if unit else "tokens"
    Hold(code=f"{unit}_gone")
    record("not_a_code", "by_position")
    errors.Rejected("plain", "A message.")
    Narrower(CONSTANT)
"""
    assert make_reference.error_codes([ast.parse(source)]) == {
        "usd_gone": set(),
        "tokens_gone": set(),
        "by_position": set(),
        "plain": {"Rejected"},
        "in_a_constant": {"InvalidInput"},
    }


def test_every_environment_variable_is_listed():
    source = "\n".join(file.read_text() for package in PACKAGES for file in ROOT.glob(f"{package}/**/*.py"))
    listed = (REFERENCE / "environment.md").read_text()
    assert set(re.findall(r"HORTUS_[A-Z_]+", source)) == set(re.findall(r"HORTUS_[A-Z_]+", listed))
