"""The commands `solve` and `sample`."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from contracts.errors import InvalidInput
from hortus.cli.options import (
    Command,
    not_detachable,
    resume_options,
    serving_options,
    store_options,
    where_of,
)
from hortus.console.output import warn

if TYPE_CHECKING:
    from hortus.optimize.solve.formulation import Formulation, X

_PROBLEM_OPTIONS = (
    click.argument("words", nargs=-1, metavar="[PROBLEM_FILE]"),
    click.option(
        "--objective", metavar="NAME", help="An evaluator, or one output: analyse.stress, margins[0]."
    ),
    click.option(
        "--objectives", multiple=True, metavar="NAME", help="Each of two or three, as in 'max life'."
    ),
    click.option("--sense", metavar="min|max", help="[min]"),
    click.option(
        "--constraint", "--constraints", multiple=True, metavar="TEXT", help="As in 'stress <= 250'."
    ),
    click.option(
        "--variable",
        "--variables",
        multiple=True,
        metavar="TEXT",
        help="As in 'teeth = {min = 17, max = 28}'.",
    ),
    click.option(
        "--bound", "--bounds", multiple=True, metavar="LOW,HIGH", help="One for each variable, in order."
    ),
    click.option("--x0", metavar="X,Y,...", help="The start [the middle of the bounds, or zero]."),
    click.option("--max-evals", "--max_evals", metavar="N", help="Pause after evaluating this many points."),
    click.option("--timeout", metavar="S", help="How long one evaluation may take."),
    click.option(
        "--keep-files",
        "--keep_files",
        multiple=True,
        metavar="PATTERN",
        help="Keep these files of each evaluation.",
    ),
    click.option("--seed", metavar="N", help="For the points that are drawn at random [0]."),
    click.option("--run", "name", metavar="NAME", help="A name for the run."),
    click.option("--jobs", default="1", metavar="N", help="Make up to N evaluations at once [1]."),
    click.option(
        "--from", "earlier", multiple=True, metavar="RUN|FILE.csv", help="Reuse these earlier evaluations."
    ),
)


def _problem_options(command: Command) -> Command:
    for option in reversed(_PROBLEM_OPTIONS):
        command = option(command)
    return command


@not_detachable
@click.command()
@_problem_options
@click.option("--budget", metavar="N", help="The most points to evaluate.")
@click.option(
    "--method",
    metavar="NAME",
    help="auto, surrogate, SLSQP, COBYQA, ... [surrogate with a budget, or else auto]",
)
@click.option("--noise", metavar="R", help="The outputs' relative noise, such as 0.001.")
@click.option("--batch", metavar="N", help="How many points the surrogate proposes at once [1].")
@click.option("--tol", metavar="T", help="The method's tolerance.")
@store_options
@serving_options
def solve(**options: Any) -> int:
    """Optimise registered evaluators, as a run that survives a crash.

    The problem is a TOML or JSON file, or flags, which replace the file's keys.
    """
    return _start("solve", options)


@not_detachable
@click.command()
@_problem_options
@click.option("--lhs", type=click.IntRange(min=1), metavar="N", help="A Latin hypercube of N points.")
@click.option("--grid", multiple=True, metavar="KEY=a,b", help="Every combination of these values.")
@click.option("--points", type=click.Path(path_type=Path), metavar="FILE.csv", help="The rows of this file.")
@store_options
@serving_options
def sample(lhs: int | None, grid: tuple[str, ...], points: Path | None, **options: Any) -> int:
    """Evaluate a problem's functions at the points of a design, as a run that survives a crash.

    A later `solve --from RUN` starts from what the sample has found.
    """
    from hortus.optimize.solve import designs

    if sum(map(bool, (lhs, grid, points))) != 1:
        raise InvalidInput("usage", "sample takes one design: --lhs N, --grid KEY=a,b or --points FILE.csv.")
    if lhs:
        return _start("sample", options, partial(designs.latin_hypercube, count=lhs))
    design = partial(designs.listed, file=points) if points else partial(designs.grid, axes=grid)
    return _start("sample", options, design)


def _start(
    command: str, options: dict[str, Any], design: "Callable[[Formulation], Sequence[X]] | None" = None
) -> int:
    from bus.connection.location import Location
    from contracts.spec import Limits
    from hortus.console.foreground import start
    from hortus.optimize.solve.driver import Solve
    from hortus.optimize.solve.flags import keys_of
    from hortus.optimize.solve.prepare import prepare_solve
    from hortus.optimize.solve.problem import read_problem

    resuming = resume_options(options, Solve.kind)
    names = [word.removeprefix("run=") for word in options["words"] if word.startswith("run=")]
    files = [Path(word) for word in options["words"] if not word.startswith("run=")]
    if len(files) > 1:
        raise InvalidInput(
            "usage",
            f"{command} takes one problem file, not {files[0]} and {files[1]}. Give its keys as flags.",
        )
    problem = read_problem(files[0] if files else None, keys_of(options))
    location, name = Location(**where_of(options)), names[-1] if names else options["name"]
    prepared = prepare_solve(
        problem, location, name=name, jobs=options["jobs"], earlier=options["earlier"], design=design
    )
    warn(*prepared.notices)
    return start(prepared.name, prepared.spec, Limits(), location, resuming, as_json=options["as_json"])


COMMANDS = (solve, sample)
