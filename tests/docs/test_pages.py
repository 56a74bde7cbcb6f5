"""The examples of README.md and of every page under docs/ run, each page in an empty directory of its own.

An HTML comment on the line above a fenced block says what to do with it:

    (none)                       python: part of the page's script. A language in SHOWN: only shown.
    <!-- file: market.py -->     write the block to that file
    <!-- append: market.py -->   add the block to the end of that file
    <!-- copy: examples/x -->    copy the files of that folder of the project, which the block lists
    <!-- run -->                 sh: run it with `bash -e`; `hortus` and `python` are those under test
    <!-- serve -->               sh: start its one command, wait for the output that is shown, and stop it
    <!-- needs: Ollama -->       it needs what the tests lack, so it is not run; python must still compile

Blocks take effect from top to bottom. The python blocks are joined as one script, which runs where the
last of them stands. Workers import that script for its classes, and stop at its first run: define classes
above that, or in a file.

If the next block after one that ran is an unmarked ```text block, it is the standard output of that block.
In it, `...` stands for any text, and runs of white space are alike.

A page with code must compare some output, and a shell block must have a marker. The pages in docs/internals/
are excused from the first rule if they run nothing, since their commands are the tests themselves.
"""

import doctest
import os
import re
import shlex
import shutil
import signal
import sys
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

import pytest

from tests.support.scripted_model import Said, ScriptedModel, require_agent_libraries
from tests.support.waiting import wait_until

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
BLOCK = re.compile(
    r"^(?:<!-- (?P<marker>\w+)(?:: (?P<argument>[^\n]*?))? -->\n+)?```(?P<language>\w*)\n(?P<text>.*?)^```$",
    re.MULTILINE | re.DOTALL,
)
MARKERS = ("file", "append", "copy", "run", "serve", "needs")
SHOWN = ("", "text", "json", "toml", "redis", "lua")
EXTRAS = {"pettingzoo": "pettingzoo", "hortus train": "stable_baselines3"}  # The module that a word needs.
AGENT_LIBRARIES = (
    "openai",
    "anthropic",
    "pydantic_ai",
    "agents",
    "langchain_openai",
    "langgraph",
    "concordia",
)
END_OF_BLOCK = "<end of block>\n"


class Block(NamedTuple):
    marker: str | None
    argument: str | None
    language: str
    text: str
    output: str | None

    @property
    def is_script(self):
        return self.language == "python" and self.marker is None

    @property
    def runs(self):
        return self.is_script or self.marker in ("run", "serve")


def blocks_of(text):
    found = [Block(**match.groupdict(), output=None) for match in BLOCK.finditer(text)]
    outputs = [block.text if (block.language, block.marker) == ("text", None) else None for block in found]
    return [block._replace(output=output) for block, output in zip(found, [*outputs[1:], None], strict=False)]


def faults_of(text, *, may_run_nothing=False):
    """The ways in which a page's examples could be wrong without any test failing."""
    blocks = blocks_of(text)
    if len(re.findall(r"^\s*```", text, re.MULTILINE)) != 2 * len(blocks):
        yield "A fenced block is indented or malformed, so it would be overlooked."
    for block in blocks:
        if block.marker not in (None, *MARKERS):
            yield f"There is no marker {block.marker}."
        elif block.marker is None and not block.is_script and block.language not in SHOWN:
            yield f"A {block.language} block has no marker, so it would not run."
    has_code = any(block.runs if may_run_nothing else block.marker or block.is_script for block in blocks)
    if has_code and not any(block.runs and (block.output or "").strip(". \n") for block in blocks):
        yield "The page has code, but compares no output."


def name_of(page):
    return str(page.relative_to(ROOT))


def matches(block, printed):
    flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
    return block.output is None or doctest.OutputChecker().check_output(block.output, printed, flags)


def check_output(block, printed):
    assert matches(block, printed), (
        f"This block:\n{block.text}\nprinted:\n{printed}\nand the page shows:\n{block.output}"
    )


def run_script(project, blocks):
    project.write("page.py", "".join(f"{block.text}print({END_OF_BLOCK!r}, end='')\n" for block in blocks))
    *outputs, _ = project.python("page.py").stdout.split(END_OF_BLOCK)
    for block, printed in zip(blocks, outputs, strict=True):
        check_output(block, printed)


def serve(project, block):
    server = project.spawn(*shlex.split(block.text))
    wait_until(lambda: server.code is not None or matches(block, server.stdout), "it prints what is shown")
    assert server.code is None, f"It did not keep running:\n{server!r}"
    server.signal(signal.SIGINT)
    server.wait()


def test_no_page_has_examples_that_go_unchecked():
    faults = [
        f"{name_of(page)}: {fault}"
        for page in PAGES
        for fault in faults_of(page.read_text(), may_run_nothing=page.parent.name == "internals")
    ]
    assert not faults, "\n".join([*faults, f"The top of {__file__} says how to mark an example."])


@pytest.mark.parametrize(
    ("text", "fault"),
    [
        ("```sh\nhortus runs\n```\n", "has no marker"),
        ("```py\nprint(1)\n```\n", "has no marker"),
        ("```python\nprint(1)\n```\n", "compares no output"),
        ("```python\nprint(1)\n```\n```text\n...\n```\n", "compares no output"),
        ("<!-- needs: a key -->\n```sh\nhortus runs\n```\n```text\nrun\n```\n", "compares no output"),
        ("<!-- rnu -->\n```sh\nhortus runs\n```\n", "There is no marker"),
        ("1. A step:\n   ```sh\n   hortus runs\n   ```\n", "indented"),
    ],
    ids=["unmarked", "other language", "no output", "any output", "never run", "misspelt", "indented"],
)
def test_an_example_that_checks_nothing_is_noticed(text, fault):
    assert fault in " ".join(faults_of(text))


@pytest.mark.parametrize(
    "page", [page for page in PAGES if any(block.runs for block in blocks_of(page.read_text()))], ids=name_of
)
def test_the_examples_run_and_print_what_the_page_shows(page, project):
    project.env["PATH"] = os.pathsep.join([str(Path(sys.executable).parent), project.env["PATH"]])
    blocks = blocks_of(page.read_text())
    script = [block for block in blocks if block.is_script]
    for word, module in EXTRAS.items():
        if any(block.runs and word in block.text for block in blocks):
            pytest.importorskip(module)
    if any("http_client(" in block.text for block in script):
        require_agent_libraries(*AGENT_LIBRARIES)
    for block in blocks:
        match block.marker:
            case "file":
                project.write(block.argument, block.text)
            case "append":
                project.write(
                    block.argument, f"{(project.root / block.argument).read_text()}\n\n{block.text}"
                )
            case "copy":
                for name in block.text.split():
                    shutil.copy(ROOT / block.argument / name, project.root)
            case "run":
                check_output(block, project.spawn("bash", "-eo", "pipefail", "-c", block.text).wait(0).stdout)
            case "serve":
                serve(project, block)
            case "needs" if block.language == "python":
                compile(block.text, page, "exec")
            case None if script and block is script[-1]:
                run_script(project, script)


def test_the_readmes_agent_is_recorded_and_its_script_pays_only_once(project):
    require_agent_libraries("openai")
    (block,) = [each for each in blocks_of(PAGES[0].read_text()) if each.argument == "an OpenAI key"]
    project.write("news.py", block.text)
    with closing(ScriptedModel()) as model:
        model.script(Said("Hear ye."))
        for _ in range(2):
            project.python("news.py", env={"OPENAI_BASE_URL": f"{model.url}/v1", "OPENAI_API_KEY": "none"})
        assert len(model.requests) == 3
    assert [step["cost_usd"] > 0 for step in project.json("table news steps")] == [True] * 3
