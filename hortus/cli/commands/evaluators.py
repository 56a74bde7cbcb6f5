"""The commands `register`, `evaluators` and `evaluate`."""

from functools import partial
from typing import TYPE_CHECKING, Any

import click

from contracts.errors import InternalBug, InvalidInput
from hortus.cli.options import store_options, where_of
from hortus.console.output import ask, command_line, print_json, print_result, print_table, say, to_json, warn

if TYPE_CHECKING:
    from contracts.evaluators import Evaluator
    from hortus.optimize.foundry import Registration
    from hortus.runs.options import ResumeOptions

_note = partial(say, err=True)
_LISTED = ("evaluator_id", "function", "purpose", "dimension", "dimension_is_minimum", "version", "path")

_pool_option = click.option("--pool", metavar="NAME", help="Hand the work to standing workers instead.")


@click.command()
@click.argument("file")
@click.option("--yes", is_flag=True, help="Accept what is detected, with no questions.")
@click.option("--only", multiple=True, metavar="F,G", help="Consider only these functions.")
@click.option("--timeout", type=float, metavar="S", help="Seconds that importing the file may take [30].")
@click.option("--no-probe", is_flag=True, help="Import the file, but call none of its functions.")
@click.option("--at", metavar="1e4,1e-8", help="Probe the functions at this point, and nowhere else.")
@store_options
@_pool_option
def register(
    file: str,
    yes: bool,
    only: tuple[str, ...],
    timeout: float | None,
    no_probe: bool,
    at: str | None,
    **options: Any,
) -> None:
    """Register the functions of a Python file as evaluators."""
    from bus.connection.location import Location
    from hortus.optimize import foundry
    from hortus.optimize.foundry.evaluation import checked_point
    from hortus.optimize.foundry.registration import checked_file
    from hortus.runs.server import Server

    checked_file(file)
    if at is not None and no_probe:
        raise InvalidInput(
            "usage", "--at says where to probe, and --no-probe forbids it. Give only one of them."
        )
    point = checked_point(_point(at, "--at")) if at is not None else []
    server = Server(Location(**where_of(options)))
    if not (no_probe or point):
        _note(
            "Each function is called a few times, in a scratch directory, to learn its dimension (--no-probe)."
        )
    with foundry.registrar(server, _options(options["pool"])) as registrar:
        names = [name for text in only for name in _items(text)]
        inspection = registrar.inspect(file, only=names, probe=not no_probe, timeout_s=timeout, at=point)
        dialogue = foundry.Dialogue(ask, _note)
        chosen = None if yes else dialogue.choose(inspection, foundry.evaluators(server.store))
        registration = registrar.confirm(inspection, chosen)
    if yes:
        warn(*(f"{each.function}: {each.reason}" for each in registration.warnings))
    if options["as_json"]:
        print_json(registration._asdict() | {"registered": list(map(_fields, registration.registered))})
    else:
        _print_registration(registration)


def _print_registration(registration: "Registration") -> None:
    from hortus.optimize.foundry.dialogue import summary

    for each in registration.registered:
        version = f", version {each.version}" if each.version > 1 else ""
        say(f"Registered {each.function} as {each.evaluator_id} ({summary(each)}{version}).")
    if not registration.registered:
        say("Nothing was registered.")
        return
    for remark in registration.skipped:
        say(f"Skipped {remark.function}: {remark.reason}")
    say("The wrappers are in .paola_data/evaluators/, and the list is .paola_data/foundry/evaluators.json.")


@click.command()
@store_options
def evaluators(as_json: bool, **where: Any) -> None:
    """List the registered evaluators."""
    from hortus.optimize import foundry
    from hortus.optimize.foundry.dialogue import dimension_text
    from hortus.runs.lookup import existing_server

    server = existing_server(**where)
    found = foundry.evaluators(server.store) if server else []
    _warn(foundry.project(server.store) if server else None, *map(foundry.changed_notice, found))
    if as_json:
        print_json(list(map(_fields, found)))
    elif found:
        rows = (
            [it.evaluator_id, it.function, it.purpose, dimension_text(it), it.version, it.path]
            for it in found
        )
        print_table(["id", "function", "purpose", "dimension", "version", "file"], rows)
    else:
        say(f"No evaluators are registered. Start with: {command_line('register', 'FILE')}")


@click.command()
@click.argument("name")
@click.option("--x", "point", required=True, metavar="1.5,-2", help="The point.")
@click.option("--timeout", type=float, metavar="S", help="Seconds that the call may take [3600].")
@store_options
@_pool_option
def evaluate(
    name: str, point: str, timeout: float | None, as_json: bool, pool: str | None, **where: Any
) -> None:
    """Evaluate a registered function, or one of its outputs, at one point."""
    from hortus.optimize import foundry
    from hortus.optimize.foundry.lookup import no_such_evaluator
    from hortus.optimize.outputs import Output
    from hortus.runs.lookup import existing_server

    x, output = _point(point, "--x"), Output.named(name)
    if (server := existing_server(**where)) is None:
        raise no_such_evaluator(output.evaluator)
    evaluator = foundry.find(server.store, output.evaluator)
    _warn(foundry.project(server.store), foundry.changed_notice(evaluator))
    result = foundry.evaluate(
        server, evaluator, x, timeout, _options(pool), allows_gaps=output.part is not None
    )
    if gap := output.gap(result["value"]):
        raise InternalBug("evaluator_not_finite", f"{gap} at x = {x}.")
    if (value := output.pick(result["value"])) is None:
        raise InvalidInput("unknown_output", str(output.fault(result["value"])))
    result["value"] = value
    text = to_json(value) + (f"\ngradient: {result['gradient']}" if "gradient" in result else "")
    print_result({"evaluator_id": evaluator.evaluator_id, "x": x, **result}, text, as_json=as_json)


def _point(text: str, option: str) -> list[float]:
    try:
        return [float(item) for item in _items(text.strip().strip("[]()"))]
    except ValueError:
        raise InvalidInput(
            "invalid_point",
            f"{text!r:.200} is not a point. Give numbers between commas, as in {option}=1.5,-2.",
        ) from None


def _items(text: str) -> list[str]:
    """Splits at commas, or at spaces if there are none. So `1,5 2,5` is an error rather than four numbers."""
    return [item.strip() for item in text.removesuffix(",").split(",")] if "," in text else text.split()


def _fields(evaluator: "Evaluator") -> dict[str, Any]:
    return {name: getattr(evaluator, name) for name in _LISTED}


def _options(pool: str | None) -> "ResumeOptions":
    from hortus.console.progress import Progress
    from hortus.runs.options import ResumeOptions
    from workers.usercode.loader import load

    return ResumeOptions(pool=pool, watcher=Progress(load))


def _warn(*warnings: str | None) -> None:
    warn(*dict.fromkeys(filter(None, warnings)))


COMMANDS = (register, evaluators, evaluate)
