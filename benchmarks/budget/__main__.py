"""Count the runs that come near the optimum within a budget, for Hortus's surrogate, SciPy and Optuna.

The methods call the functions directly, so the figures are those of the search alone.
"""

import argparse
import subprocess
import sys
import time
import warnings
from collections.abc import Callable
from contextlib import suppress
from statistics import median

import numpy as np

from benchmarks import install
from benchmarks.budget.methods import METHODS
from benchmarks.budget.problems import FRONTS, PROBLEMS
from benchmarks.budget.trial import Stop, Trial
from benchmarks.sandbox import add_cache_option

SEEDS = range(3)
MARKS = ((1e-2, 50), (1e-2, 100), (1e-4, 300))
NOISE = 0.005


def trials(budget: int, noise: float = 0.0) -> list[Trial]:
    return [
        Trial(function, bounds, seed=seed, budget=budget, integers=integers, optimum=optimum, noise=noise)
        for function, bounds, optimum, integers in PROBLEMS.values()
        for seed in SEEDS
    ]


def recommended(method: Callable, trial: Trial) -> tuple[float, ...] | None:
    x = None
    with suppress(Stop), warnings.catch_warnings(action="ignore"):
        x = method(trial)
    return x or trial.best_measured()


def exact(method: Callable) -> str:
    for trial in (runs := trials(300)):
        recommended(method, trial)
    gaps = [list(map(trial.gap, trial.measured)) for trial in runs]
    counts = (f"{gap:.2%} by {most}: {sum(min(each[:most]) <= gap for each in gaps)}" for gap, most in MARKS)
    return f"of {len(runs)} runs, within {', '.join(counts)}"


def noisy(method: Callable) -> str:
    gaps = [trial.gap(recommended(method, trial)) for trial in trials(100, NOISE)]
    counts = f"{sum(gap <= 1e-2 for gap in gaps)} within 1%, {gaps.count(np.inf)} not feasible"
    return f"of {len(gaps)} runs with {NOISE:.1%} noise, by 100: {counts}"


def fronts(method: Callable) -> str:
    found = []
    for name, (function, bounds, reference) in FRONTS.items():
        for trial in (runs := [Trial(function, bounds, seed=seed, budget=100) for seed in SEEDS]):
            recommended(method, trial)
        found.append(f"{name} {median(trial.hypervolume(reference) for trial in runs):.3f}")
    return f"median hypervolume by 100: {', '.join(found)}"


def speed(method: Callable) -> str:
    """A long valley in twelve variables under a constraint, which no method ends within 300 points."""

    def valley(x):
        return 1 + sum(100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2), [x @ x / 11 - 1]

    found = []
    for noise in (0.0, NOISE):
        trial, began = Trial(valley, [(0.1, 2)] * 12, seed=1, budget=300, noise=noise), time.process_time()
        recommended(method, trial)
        each_ms = 1000 * (time.process_time() - began) / len(trial.measured)
        found.append(f"{each_ms:.0f} ms over {len(trial.measured)} points with {noise:.1%} noise")
    return f"CPU for a point of 12 variables: {', '.join(found)}"


PARTS = {"exact": exact, "noisy": noisy, "fronts": fronts, "speed": speed}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=list(METHODS))
    parser.add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS))
    add_cache_option(parser)
    options = parser.parse_args()
    for name in options.methods:
        if name == "TPE" and not sys.prefix.startswith(str(options.cache)):
            command = install.library(options.cache, "optuna"), "-m", "benchmarks.budget", "--methods", name
            subprocess.run([*command, "--cache", options.cache, "--only", *options.only], check=True)
            continue
        left_out = {"surrogate": (), "TPE": ("speed",)}.get(name, ("fronts", "speed"))
        for part in (each for each in options.only if each not in left_out):
            print(f"{name}: {PARTS[part](METHODS[name])}", flush=True)


if __name__ == "__main__":
    main()
