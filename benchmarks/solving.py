"""Time `hortus solve` beside plain SciPy, on ten variables and a function that waits for 50 ms.

Start-up is left out: the function notes when it is called, and a trial lasts from the end of its first
call to the end of its last. The start of the further processes for `--jobs` does count. Use an idle machine.
"""

import argparse
import sys
from pathlib import Path
from statistics import median
from typing import NamedTuple

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

from benchmarks.sandbox import add_cache_option, open_sandbox

VARIABLES = 10
MODEL = """
import time


def _wait():
    time.sleep(0.05)
    with open({diary!r}, "a") as file:
        print(time.time(), file=file)


def cost(x):
    _wait()
    return sum((v - 1) ** 2 * (i + 1) / 10 + (v - 1) ** 4 / 10 for i, v in enumerate(x))


def room(x):
    _wait()
    return 6 - sum(v * v for v in x)
"""
PLAIN = """
from model import cost, room
from scipy.optimize import minimize

minimize(cost, [0.0] * {variables}, method={method!r}, constraints={constraints})
"""


class Case(NamedTuple):
    method: str
    is_constrained: bool = False

    def __str__(self) -> str:
        return f"{self.method}, {'objective and constraint' if self.is_constrained else 'objective alone'}"


# SLSQP asks for slopes only once it has accepted a point. With one function, a step then takes 1 + 3 waits
# on four jobs against 11 on one, so the last case cannot pass 2.75.
CASES = [Case("SLSQP", is_constrained=True), Case("L-BFGS-B"), Case("SLSQP")]


def seconds(case: Case, jobs: int | None, cache: Path) -> float:
    """With no `jobs`, plain SciPy's."""
    with open_sandbox(cache) as sandbox:
        diary, hortus = sandbox.folder / "diary", (sys.executable, "-m", "hortus")
        (sandbox.folder / "model.py").write_text(MODEL.format(diary=str(diary)))
        if jobs is None:
            constraints = "[{'type': 'ineq', 'fun': room}]" if case.is_constrained else "[]"
            script = PLAIN.format(variables=VARIABLES, method=case.method, constraints=constraints)
            sandbox.call(sys.executable, "-c", script)
        else:
            flags = [f"--method={case.method}", f"--jobs={jobs}", f"--x0={','.join('0' * VARIABLES)}"]
            flags += ["--constraint=room>=0"] * case.is_constrained
            sandbox.call(*hortus, "register", "model.py", "--yes", "--no-probe")
            sandbox.call(*hortus, "solve", "--objective=cost", *flags)
        ends = list(map(float, diary.read_text().split()))
    return max(ends) - min(ends)


def instant_ms(cache: Path) -> float:
    """The time for one point of nine instant functions."""
    with open_sandbox(cache) as sandbox:
        diary, hortus = sandbox.folder / "diary", (sys.executable, "-m", "hortus")
        limits = "".join(f"\n\ndef limit{n}(x):\n    return x[{n}] ** 2 + x[{n + 1}]\n" for n in range(8))
        model = MODEL.format(diary=str(diary)).replace("    time.sleep(0.05)\n", "")
        (sandbox.folder / "model.py").write_text(model + limits)
        flags = [f"--constraint=limit{n}<=1" for n in range(8)] + [f"--x0={','.join('0' * VARIABLES)}"]
        sandbox.call(*hortus, "register", "model.py", "--yes", "--no-probe")
        sandbox.call(*hortus, "solve", "--objective=cost", "--method=SLSQP", *flags)
        ends = list(map(float, diary.read_text().split()))
    return 1000 * (ends[-1] - ends[0]) / (len(ends) - 1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=3, help="of each case (default: %(default)s)")
    add_cache_option(parser)
    parser.add_argument("--instant", action="store_true", help="time only the instant functions")
    options = parser.parse_args()
    instant = median(instant_ms(options.cache) for _ in range(options.trials))
    print(f"A point of nine instant functions takes {instant:.1f} ms (under 15).\n", flush=True)
    if options.instant:
        return
    print("| case | SciPy, s | time over SciPy's (at most 1.1) | times faster with 4 jobs (at least 3) |")
    print("|---|---|---|---|")
    for case in CASES:
        trials = [
            [seconds(case, jobs, options.cache) for jobs in (None, 1, 4)] for _ in range(options.trials)
        ]
        plain, one, four = map(median, zip(*trials, strict=True))
        print(f"| {case} | {plain:.2f} | {one / plain:.2f} | {plain / four:.2f} |", flush=True)


if __name__ == "__main__":
    main()
