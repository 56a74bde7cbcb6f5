"""The results as Markdown tables, which read well on a terminal too."""

import os
import platform
import subprocess
from statistics import median

from benchmarks import install, servers
from benchmarks.results import NotMeasured, Results
from benchmarks.runtimes import PEERS
from benchmarks.targets import TARGETS, Target


def setting(runtimes: list[str]) -> str:
    server = subprocess.check_output([servers.redis_program(), "--version"], text=True).partition(" sha=")[0]
    machine = f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores"
    rows = [
        (name, install.LIBRARIES[peer.library][0], peer.guarantee)
        for name, peer in PEERS.items()
        if name in runtimes
    ]
    peers = "\n\n" + _table(("peer", "version", "set to"), rows) if rows else ""
    return f"{machine}, Python {platform.python_version()}, {server}{peers}"


def figures(results: Results) -> str:
    rows = [
        (str(case), runtime, number(median(values)), unit, _range(values), str(len(values)))
        for (runtime, case, unit), values in results.samples.items()
    ]
    return _table(("agents x ticks", "runtime", "median", "unit", "range", "trials"), rows)


def verdicts(results: Results) -> str:
    return _table(("target", "bound", "measured", "verdict"), [_verdict(each, results) for each in TARGETS])


def number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.2f}"


def _verdict(target: Target, results: Results) -> tuple[str, ...]:
    bound = f">= {target.at_least:.2g}" if target.at_least else f"<= {target.at_most:,g}"
    try:
        figure = target.figure(results)
    except NotMeasured:
        return target.text, bound, "", "not measured"
    return target.text, bound, number(figure), "met" if target.is_met(figure) else "MISSED"


def _range(values: list[float]) -> str:
    return f"{number(min(values))} to {number(max(values))}" if len(values) > 1 else ""


def _table(header: tuple[str, ...], rows: list[tuple[str, ...]]) -> str:
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    lines = [header, ["-" * width for width in widths], *rows]
    return "\n".join(f"| {' | '.join(map(str.ljust, line, widths))} |" for line in lines)
