"""A name that was released is kept for good, so each one that is added must be meant."""

import re

import pytest

from tests.release import surface
from tests.release.surface import ROOT

pytest.importorskip("pettingzoo")  # The adapter is part of the surface.

WORD = re.compile(r"--?\w[\w-]*|\w+")


def test_nothing_that_was_released_is_gone():
    assert sorted(set(surface.PINNED.read_text().splitlines()) - set(surface.lines())) == []


def test_nothing_is_public_by_accident():
    """After adding a name on purpose, document it and run `python -m tests.release.surface`."""
    assert sorted(set(surface.lines()) - set(surface.PINNED.read_text().splitlines())) == []


def test_each_public_name_is_in_the_manual():
    """A name counts if it stands in any code of a page. Stored names are kept, but nobody types them."""
    pages = "\n".join(page.read_text() for page in ROOT.glob("docs/**/*.md"))
    words = set(WORD.findall(" ".join(re.findall(r"```.*?```|`[^`]+`", pages, re.DOTALL))))
    public = (line for line in surface.lines() if not line.startswith("stored ") and line != "inspector /")
    assert [line for line in public if WORD.findall(line)[-1] not in words] == []


def test_the_manual_and_the_examples_import_only_public_names():
    texts = [file.read_text() for pattern in ("docs/**/*.md", "examples/*.py") for file in ROOT.glob(pattern)]
    imports = re.findall(r"^from ((?:hortus|bus|contracts|workers)\S*) import (.+)$", "\n".join(texts), re.M)
    imported = {f"{module}.{name}" for module, names in imports for name in names.split(", ")}
    assert imported
    assert imported - set(surface.lines()) == set()
