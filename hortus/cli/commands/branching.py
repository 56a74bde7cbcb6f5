"""Commands that copy and compare runs."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from contracts.errors import InvalidInput, alternatives
from hortus.cli.options import serving_options, store_options
from hortus.cli.output import command_line, print_json, say

if TYPE_CHECKING:
    from hortus.handle import Handle

_FORK_KEYS = ("run", "policy_uri", "seed", "max_ticks", "world", "limits")


@click.command()
@click.argument("parent", metavar="RUN")
@click.argument("settings", nargs=-1, metavar="[KEY=VALUE]...")
@click.option("--at-tick", type=int, required=True, metavar="T", help="Keep the first T ticks.")
@click.option("--run", "name", metavar="NEW", help="Name the fork.")
@click.option(
    "--accept-code", is_flag=True, help="Play on with code that has changed, or came from an archive."
)
@store_options
@serving_options
def fork(
    parent: str,
    settings: tuple[str, ...],
    at_tick: int,
    name: str | None,
    accept_code: bool,
    as_json: bool,
    workers: int,
    pool: str | None,
    detach: bool,
    **where: Any,
) -> int:
    """Branch a run at a tick and play on, paying for nothing before it.

    KEY is policy_uri, seed, max_ticks, world.FIELD or limits.KEY.
    """
    from hortus import archiving, branching, finding
    from hortus.cli.playing import serve
    from hortus.cli.settings import read_settings
    from hortus.watching import Serving

    serving, given = Serving(workers, pool, detach), read_settings(settings, run=name)
    for key in given:
        if key.partition(".")[0] not in _FORK_KEYS:
            raise InvalidInput("unknown_key", f"A fork cannot change {key}. {alternatives(key, _FORK_KEYS)}")
    source = finding.opened(parent, **where)
    if accept_code:
        source.load = archiving.load_with_consent
    branch = branching.branch(source, at_tick, name=given.pop("run", None), **_changes(source, given))
    return serve(
        source.site,
        branch.name,
        serving,
        source.load,
        lambda it: branch.resume(it, accept_code=accept_code),
        as_json=as_json,
    )


def _changes(source: "Handle", given: dict[str, str]) -> dict[str, Any]:
    """The arguments of `Run.fork`, typed as the recipe runner types its keys."""
    import msgspec

    from hortus.checking import users_mistakes
    from hortus.cli.settings import applied

    spec, limits = source.spec(), source.header().limits
    fields: dict[str, Any] = {
        "policy_uri": str | None,
        "seed": int,
        "max_ticks": int | None,
        "limits": type(limits),
    }
    values: dict[str, Any] = {
        "policy_uri": None,
        "seed": spec.seed,
        "max_ticks": spec.max_ticks,
        "limits": limits,
    }
    world_fields = [key.split(".")[1] for key in given if key.startswith("world.")]
    if world_fields and spec.world:
        with users_mistakes("The world cannot be changed."):
            values["world"] = source.load(spec, spec.world)
        fields["world"] = type(values["world"])
    changes = msgspec.structs.asdict(
        applied(msgspec.defstruct("Fork", list(fields.items()))(**values), given)
    )
    world = changes.pop("world", None)
    return changes | {"world": {field: getattr(world, field) for field in world_fields}}


@click.command()
@click.argument("first", metavar="RUN")
@click.argument("second", metavar="RUN")
@store_options
def diff(first: str, second: str, as_json: bool, **where: Any) -> None:
    """Show where and how two runs part."""
    from hortus import api
    from hortus.cli.telling import told_difference

    found = api.open(first, **where).diff(api.open(second, **where))
    if as_json:
        print_json({"runs": [first, second], "first_difference": found})
    else:
        say(
            told_difference(found, (first, second))
            if found
            else f"{first} and {second} have the same events."
        )


@click.command()
@click.argument("run")
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
@store_options
def export(run: str, file: Path, as_json: bool, **where: Any) -> None:
    """Write a whole run, finished or not, to one file."""
    from hortus import archiving, finding

    for omission in archiving.export(finding.opened(run, **where), file):
        say(f"Warning: {omission}", err=True)
    if as_json:
        print_json({"run": run, "file": str(file), "bytes": file.stat().st_size})
    else:
        say(f"Wrote {run} to {file} ({file.stat().st_size:,} bytes).")


@click.command("import")
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
@click.argument("settings", nargs=-1, metavar="[run=NAME]")
@click.option("--run", "name", metavar="NAME", help="Give it another name.")
@click.option("--accept-code", is_flag=True, help="Let later commands run the code that it names.")
@store_options
def import_(
    file: Path, settings: tuple[str, ...], name: str | None, accept_code: bool, as_json: bool, **where: Any
) -> None:
    """Add a run from an archive. This runs no code."""
    from bus.location import Location
    from hortus import archiving, belongings, finding, nesting
    from hortus.cli.playing import standing
    from hortus.cli.settings import read_settings

    given = read_settings(settings, run=name)
    for key in given.keys() - {"run"}:
        raise InvalidInput("unknown_key", f"import takes only run=NAME, not {key}. To change a run, fork it.")
    name = archiving.import_(Location(**where), file, name=given.get("run"), accept_code=accept_code)
    run = finding.opened(name, **where)
    summary, spec = run.summary(), run.spec()
    if as_json:
        print_json(summary)
        return
    say(f"Imported {name}, which is {standing(summary)}.")
    if folder := belongings.training_folder(spec):
        say(
            "An archive has no checkpoint, and an unfinished training learns from the start without it. "
            f"Copy the contents of the training's folder to {folder}"
        )
    if archiving.awaits_consent(spec):
        if trusted := nesting.needing_consent(spec):
            say(f"It would run {', '.join(trusted)}")
        say(f"Nothing that it names runs until you say so: {command_line('resume', name, '--accept-code')}")
    elif summary.status in ("interrupted", "paused"):
        say(f"Go on with: {command_line('resume', name)}")


COMMANDS = (fork, diff, export, import_)
