"""Does the inspector's list of runs load as fast with 10,000 runs as with ten? `python -m benchmarks.run_list`.

It needs Playwright, and Chromium on PATH. Trials alternate between the two stores, and times are medians. The exit
code is 1 if the target is missed.
"""

import argparse
import os
import re
import shutil
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from http.client import HTTPConnection
from pathlib import Path
from statistics import median

from playwright.sync_api import sync_playwright

from benchmarks.errors import BenchmarkError
from benchmarks.sandbox import Sandbox, open_sandbox
from benchmarks.servers import LOOPBACK
from benchmarks.storage import HORTUS, TINY_RUNS, Row, add_tiny_runs

FEW_RUNS = 10
MOST_RATIO = 1.5
PAGE_TRIALS, REQUEST_TRIALS = 15, 200
_ADDRESS = re.compile(r"The inspector is at http://.*:(\d+)/")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=TINY_RUNS, help="(default: %(default)s)")
    parser.add_argument("--folder", type=Path, default=".", help="where the stores are made (default: here)")
    options = parser.parse_args()
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        raise BenchmarkError("Found no browser. Put chromium on PATH.")
    for name in [name for name in os.environ if name.startswith("HORTUS_")]:
        del os.environ[name]  # They could lead to a store that matters.
    with open_sandbox(options.folder.resolve()) as many, open_sandbox(options.folder.resolve()) as few:
        rows = list(measured(chromium, inspector(many, options.runs), inspector(few, FEW_RUNS)))
    print(
        f"| {options.runs:,} runs, over {FEW_RUNS} | measured | figure | target | |\n|---|---|---:|---|---|"
    )
    print(*rows, sep="\n")
    return int(not all(row.is_met for row in rows))


def inspector(store: Sandbox, runs: int) -> int:
    """Fill the store, and return the port of its inspector."""
    add_tiny_runs(store, runs - 1)
    store.start(*HORTUS, "ui", "--port", "0")
    store.wait_for(lambda: _ADDRESS.search(store.log.read_text()))
    return int(_ADDRESS.findall(store.log.read_text())[0])


def measured(chromium: str, *ports: int) -> Iterator[Row]:
    def compared(what: str, load: Callable[[int], object], trials: int) -> Row:
        times = [[seconds(load, port) for port in ports] for _ in range(trials)]
        many, few = map(median, zip(*times, strict=True))
        first = " / ".join(f"{1000 * each:.0f} ms" for each in times[0])
        details = f"{1000 * many:.1f} ms / {1000 * few:.1f} ms, and the first time {first}"
        return Row(what, many / few, MOST_RATIO, details)

    with (
        sync_playwright() as playwright,
        closing(playwright.chromium.launch(executable_path=chromium)) as browser,
    ):
        page = browser.new_page()
        page.goto(f"http://{LOOPBACK}:{ports[0]}/static/base.css")  # A browser is slow on its first page.

        def open_list(port: int) -> None:
            page.goto(f"http://{LOOPBACK}:{port}/")
            page.wait_for_function(
                "() => document.querySelector('tbody a') && document.querySelector('.columns h2')"
            )

        yield compared("the page, until its runs and workers are shown", open_list, PAGE_TRIALS)
    yield compared("the requests of one poll", poll, REQUEST_TRIALS)


def poll(port: int) -> None:
    with closing(HTTPConnection(LOOPBACK, port, timeout=60)) as connection:
        for route in ("runs", "machinery", "holds"):
            connection.request("GET", f"/api/{route}")
            response = connection.getresponse()
            body = response.read()
            if response.status != 200:
                raise BenchmarkError(f"The inspector refused to give its {route}: {body.decode()}")


def seconds(load: Callable[[int], object], port: int) -> float:
    began = time.perf_counter()
    load(port)
    return time.perf_counter() - began


if __name__ == "__main__":
    try:
        sys.exit(main())
    except BenchmarkError as error:
        sys.exit(str(error))
