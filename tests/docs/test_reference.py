"""The generated pages of the reference match the code, and the hand-written lists are complete."""

import re
from collections import Counter

import pytest

from scripts import make_reference
from scripts.make_reference import PACKAGES, REFERENCE, ROOT


@pytest.fixture(scope="module")
def generated():
    return make_reference.pages()


def test_the_generated_pages_are_up_to_date(generated):
    stale = [path.name for path, text in generated.items() if not path.exists() or path.read_text() != text]
    assert not stale, "Run `python -m scripts.make_reference`, and commit the pages that it writes."


def test_the_generated_pages_name_no_internal_module(generated):
    public = {path for module in make_reference.MODULES for path, _ in make_reference.public_names(module)}
    dotted = re.findall(rf"\b(?:{'|'.join(PACKAGES)})(?:\.\w+)+", "\n".join(generated.values()))
    assert set(dotted) - public - set(make_reference.MODULES) == set()


def test_every_error_code_has_one_meaning():
    explained = Counter(make_reference.explained_codes())
    unexplained = sorted(set(make_reference.error_codes()) - set(explained))
    assert not unexplained, "Say what each of these codes means, in scripts/error_codes.toml."
    assert [code for code, count in explained.items() if count > 1] == []


def test_no_meaning_outlives_its_error_code():
    gone = set(make_reference.explained_codes()) - set(make_reference.error_codes())
    assert not gone, "scripts/error_codes.toml explains codes that the source no longer has."


def test_every_environment_variable_is_listed():
    source = "\n".join(file.read_text() for package in PACKAGES for file in ROOT.glob(f"{package}/**/*.py"))
    listed = (REFERENCE / "environment.md").read_text()
    assert set(re.findall(r"HORTUS_[A-Z_]+", source)) == set(re.findall(r"HORTUS_[A-Z_]+", listed))
