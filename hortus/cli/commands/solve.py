"""The command `solve`."""

from pathlib import Path
from typing import Any

import click

from contracts.errors import InvalidInput
from hortus.cli.options import attended, serving_options, store_options
from hortus.console.output import say


@attended
@click.command()
@click.argument("words", nargs=-1, metavar="[PROBLEM_FILE]")
@click.option("--objective", metavar="NAME", help="An evaluator, or one output: analyse.stress, margins[0].")
@click.option("--sense", metavar="min|max", help="[min]")
@click.option(
    "--constraint",
    "--constraints",
    "constraints",
    multiple=True,
    metavar="TEXT",
    help="As in 'stress <= 250'.",
)
@click.option(
    "--bound",
    "--bounds",
    "bounds",
    multiple=True,
    metavar="LOW,HIGH",
    help="One for each variable, in order.",
)
@click.option("--x0", metavar="X,Y,...", help="The start [the middle of the bounds, or zero].")
@click.option(
    "--method", metavar="NAME", help="SLSQP, trust-constr, COBYQA, differential_evolution, ... [auto]"
)
@click.option("--max-evals", "--max_evals", metavar="N", help="Pause after evaluating this many points.")
@click.option("--timeout", metavar="S", help="How long one evaluation may take.")
@click.option("--tol", metavar="T", help="The method's tolerance.")
@click.option("--seed", metavar="N", help="For further starts and for populations [0].")
@click.option("--run", "name", metavar="NAME", help="A name for the run.")
@click.option("--jobs", default="1", metavar="N", help="Make up to N evaluations at once [1].")
@click.option("--from", "from_run", metavar="RUN", help="Reuse the points of an earlier solve.")
@store_options
@serving_options
def solve(
    words: tuple[str, ...],
    name: str | None,
    jobs: str,
    from_run: str | None,
    data_dir: str | None,
    redis_url: str | None,
    as_json: bool,
    workers: int,
    pool: str | None,
    detach: bool,
    **keys: Any,
) -> int:
    """Optimise registered evaluators, as a run that survives a crash.

    The problem is a TOML or JSON file, or flags, which replace the file's keys.
    """
    from bus.connection.location import Location
    from contracts.spec import Limits
    from hortus.console.foreground import start
    from hortus.optimize.solve.driver import Solve
    from hortus.optimize.solve.prepare import prepare_solve
    from hortus.optimize.solve.problem import read_problem
    from hortus.runs.options import ResumeOptions

    options = ResumeOptions(workers, pool, detach, Solve.kind)
    names = [word.removeprefix("run=") for word in words if word.startswith("run=")]
    files = [Path(word) for word in words if not word.startswith("run=")]
    if len(files) > 1:
        raise InvalidInput(
            "usage", f"solve takes one problem file, not {files[0]} and {files[1]}. Give its keys as flags."
        )
    keys["constraints"] = list(keys["constraints"]) or None
    keys["bounds"] = [_numbers(bound) for bound in keys["bounds"]] or None
    keys["x0"] = keys["x0"] and _numbers(keys["x0"])
    problem = read_problem(files[0] if files else None, keys)
    location = Location(data_dir, redis_url)
    planned = prepare_solve(
        problem, location, name=names[-1] if names else name, jobs=jobs, from_run=from_run
    )
    for notice in planned.notices:
        say(f"Warning: {notice}", err=True)
    return start(planned.name, planned.spec, Limits(), location, options, as_json=as_json)


def _numbers(text: str) -> list[str | None]:
    """They stay text, for the problem to check as it does a file's."""
    parts = [part.strip() for part in text.strip("[]() ").split(",")]
    return [None if part.lower() in ("", "none", "null") else part for part in parts]


COMMANDS = (solve,)
