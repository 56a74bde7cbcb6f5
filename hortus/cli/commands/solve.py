"""The command `solve`."""

from pathlib import Path
from typing import Any

import click

from contracts.errors import InvalidInput
from hortus.cli.options import not_detachable, resume_options, serving_options, store_options, where_of
from hortus.console.output import warn


@not_detachable
@click.command()
@click.argument("words", nargs=-1, metavar="[PROBLEM_FILE]")
@click.option("--objective", metavar="NAME", help="An evaluator, or one output: analyse.stress, margins[0].")
@click.option("--sense", metavar="min|max", help="[min]")
@click.option("--constraint", "--constraints", multiple=True, metavar="TEXT", help="As in 'stress <= 250'.")
@click.option(
    "--bound", "--bounds", multiple=True, metavar="LOW,HIGH", help="One for each variable, in order."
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
def solve(words: tuple[str, ...], name: str | None, jobs: str, from_run: str | None, **options: Any) -> int:
    """Optimise registered evaluators, as a run that survives a crash.

    The problem is a TOML or JSON file, or flags, which replace the file's keys.
    """
    from bus.connection.location import Location
    from contracts.spec import Limits
    from hortus.console.foreground import start
    from hortus.optimize.solve.driver import Solve
    from hortus.optimize.solve.prepare import prepare_solve
    from hortus.optimize.solve.problem import Problem, read_problem

    resuming = resume_options(options, Solve.kind)
    names = [word.removeprefix("run=") for word in words if word.startswith("run=")]
    files = [Path(word) for word in words if not word.startswith("run=")]
    if len(files) > 1:
        raise InvalidInput(
            "usage", f"solve takes one problem file, not {files[0]} and {files[1]}. Give its keys as flags."
        )
    keys = {key: options.get(key) for key in Problem.model_fields}
    keys["constraints"] = list(options["constraint"]) or None
    keys["bounds"] = [_numbers(bound) for bound in options["bound"]] or None
    keys["x0"] = options["x0"] and _numbers(options["x0"])
    problem = read_problem(files[0] if files else None, keys)
    location, name = Location(**where_of(options)), names[-1] if names else name
    prepared = prepare_solve(problem, location, name=name, jobs=jobs, from_run=from_run)
    warn(*prepared.notices)
    return start(prepared.name, prepared.spec, Limits(), location, resuming, as_json=options["as_json"])


def _numbers(text: str) -> list[str | None]:
    """Splits a list of numbers. They stay text, so that they get the same checks as those in a problem file."""
    parts = [part.strip() for part in text.strip("[]() ").split(",")]
    return [None if part.lower() in ("", "none", "null") else part for part in parts]


COMMANDS = (solve,)
