"""The examples of README.md and docs/*.md run, each page in an empty directory of its own.

An HTML comment on the line above a fenced block says what to do with it:

    (none)                       python: part of the page's script. Any other language: only shown.
    <!-- file: market.py -->     write the block to that file
    <!-- append: market.py -->   add the block to the end of that file
    <!-- run -->                 sh: run it with `bash -e`; `hortus` and `python` are those under test
    <!-- needs: Ollama -->       it needs a live service, so it is not run; python must still compile

Blocks take effect from top to bottom. The python blocks are joined as one script, which runs where the
last of them stands. Workers import that script for its classes, and stop at its first run: define classes
above that, or in a file.

If the next block after one that ran is an unmarked ```text block, it is the standard output of that block.
In it, `...` stands for any text, and runs of white space are alike.
"""

import doctest
import os
import re
import sys
from pathlib import Path
from typing import NamedTuple

import pytest

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(
    r"^(?:<!-- (?P<marker>\w+)(?:: (?P<argument>[^\n]*?))? -->\n+)?```(?P<language>\w*)\n(?P<text>.*?)^```$",
    re.MULTILINE | re.DOTALL,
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


def blocks_of(page):
    found = [Block(**match.groupdict(), output=None) for match in BLOCK.finditer(page.read_text())]
    outputs = [block.text if (block.language, block.marker) == ("text", None) else None for block in found]
    return [block._replace(output=output) for block, output in zip(found, [*outputs[1:], None], strict=False)]


def check_output(block, printed):
    flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
    assert block.output is None or doctest.OutputChecker().check_output(block.output, printed, flags), (
        f"This block:\n{block.text}\nprinted:\n{printed}\nand the page shows:\n{block.output}"
    )


def run_script(project, blocks):
    project.write("page.py", "".join(f"{block.text}print({END_OF_BLOCK!r}, end='')\n" for block in blocks))
    *outputs, _ = project.python("page.py").stdout.split(END_OF_BLOCK)
    for block, printed in zip(blocks, outputs, strict=True):
        check_output(block, printed)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_examples_run_and_print_what_the_page_shows(page, project):
    project.env["PATH"] = os.pathsep.join([str(Path(sys.executable).parent), project.env["PATH"]])
    blocks = blocks_of(page)
    script = [block for block in blocks if block.is_script]
    if any("pettingzoo" in block.text for block in script):
        pytest.importorskip("pettingzoo")
    for block in blocks:
        match block.marker:
            case "file":
                project.write(block.argument, block.text)
            case "append":
                project.write(
                    block.argument, f"{(project.root / block.argument).read_text()}\n\n{block.text}"
                )
            case "run":
                check_output(block, project.spawn("bash", "-eo", "pipefail", "-c", block.text).wait(0).stdout)
            case "needs":
                if block.language == "python":
                    compile(block.text, page, "exec")
            case None:
                if script and block is script[-1]:
                    run_script(project, script)
            case unknown:
                pytest.fail(f"There is no marker {unknown}. The top of {__file__} lists them.")
