"""The relative links of the manual lead to files and headings that exist."""

import re
from collections import Counter
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
MANUAL = sorted(ROOT.glob("docs/**/*.md"))


def prose_of(page):
    return re.sub(r"^ *```.*?^ *```$", "", page.read_text(), flags=re.MULTILINE | re.DOTALL)


def links_of(page):
    """Each relative link, as the file that it names and its anchor, which may be empty."""
    for target in re.findall(r"\]\(([^)\s]+)\)", re.sub(r"`[^`\n]*`", "", prose_of(page))):
        if not re.match(r"[a-z]+:", target):
            path, _, anchor = target.partition("#")
            yield (page.parent / path).resolve() if path else page, anchor


def anchors_of(page):
    """The anchors that GitHub makes from the headings. It numbers a heading's repeats."""
    headings = re.findall(r"^#+ (.+)$", prose_of(page), re.MULTILINE)
    counts = Counter(re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings)
    return {*counts, *(f"{name}-{repeat}" for name, count in counts.items() for repeat in range(1, count))}


def test_every_relative_link_resolves():
    broken = [
        f"{page.relative_to(ROOT)}: {file}#{anchor}"
        for page in [*ROOT.glob("*.md"), *MANUAL]
        for file, anchor in links_of(page)
        if not file.exists() or (anchor and file.suffix == ".md" and anchor not in anchors_of(file))
    ]
    assert broken == []


def test_the_contents_list_every_page():
    contents = ROOT / "docs" / "README.md"
    assert set(MANUAL) - {file for file, _ in links_of(contents)} == {contents}


def test_the_code_map_names_files_and_functions_that_exist():
    page = (ROOT / "docs/internals/code-map.md").read_text()
    named = re.findall(r"`(\w+/[\w/]+\.(?:py|lua))`(?:, `(\w+)` \|)?", page)
    assert len(named) > 20
    for file, function in named:
        assert f"def {function}(" * bool(function) in (ROOT / file).read_text()
