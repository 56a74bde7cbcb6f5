"""A name that was released is kept for good, so each one that is added must be meant."""

import re

import pytest

from scripts.code_scan import Source
from tests.release import surface
from tests.release.surface import ROOT

pytest.importorskip("pettingzoo")  # The adapter is part of the surface.

WORD = re.compile(r"--?\w[\w-]*|\w+")
SAMPLE = """
HoldKind = Literal["approval", "budget"]
CONSTANT, TABLE = "constant", {1: ("row", "A message.")}

class Failure(Exception):
    def __init__(self, code, message): ...

class Refusal(Failure): ...

def stop(run, reason): ...

def fail(run):
    stop(run, "requested")
    limit = "usd" if run else "tokens"
    yield Failure("plain", "no_code"), Refusal("inherited"), Failure(CONSTANT), Failure(*TABLE[run])
    yield Hold(code=f"{limit}_spent"), {"code": "key"}, print("no_code")
"""


def test_nothing_that_was_released_is_gone():
    assert sorted(set(surface.PINNED.read_text().splitlines()) - set(surface.lines())) == []


def test_nothing_is_public_by_accident():
    """After adding a name on purpose, document it and run `python -m tests.release.surface`."""
    assert sorted(set(surface.lines()) - set(surface.PINNED.read_text().splitlines())) == []


def test_each_public_name_is_in_the_manual():
    """A name counts if it stands in any code of a page. Stored names are kept, but nobody types them."""
    pages = "\n".join(page.read_text() for page in ROOT.glob("docs/**/*.md"))
    words = set(WORD.findall(" ".join(re.findall(r"```.*?```|`[^`]+`", pages, re.DOTALL))))
    others = ("stored ", "exit ")
    public = (line for line in surface.lines() if not line.startswith(others) and line != "inspector /")
    assert [line for line in public if WORD.findall(line)[-1] not in words] == []


def test_each_exit_code_is_in_the_manual():
    pages = "\n".join(page.read_text() for page in ROOT.glob("docs/**/*.md"))
    assert [
        code for code in surface.EXIT_CODES.values() if not re.search(rf"^\| `?{code}`? \|", pages, re.M)
    ] == []


def test_the_scan_finds_a_code_however_it_is_passed(tmp_path):
    (tmp_path / "any.lua").write_text('if full then pause("from_lua") end')
    (tmp_path / "any.py").write_text(SAMPLE)
    source = Source([tmp_path])
    assert set(source.error_codes()) == {
        "plain",
        "inherited",
        "constant",
        "row",
        "usd_spent",
        "tokens_spent",
        "key",
    }
    assert source.pause_reasons() == {"approval", "budget", "from_lua", "requested"}


def test_the_manual_and_the_examples_import_only_public_names():
    texts = [file.read_text() for pattern in ("docs/**/*.md", "examples/*.py") for file in ROOT.glob(pattern)]
    imports = re.findall(r"^from ((?:hortus|bus|contracts|workers)\S*) import (.+)$", "\n".join(texts), re.M)
    imported = {f"{module}.{name}" for module, names in imports for name in names.split(", ")}
    assert imported
    assert imported - set(surface.lines()) == set()
