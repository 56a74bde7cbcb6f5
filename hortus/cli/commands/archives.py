"""The commands `export` and `import`."""

from pathlib import Path
from typing import Any

import click

from contracts.errors import InvalidInput
from hortus.cli.options import store_options
from hortus.console.output import command_line, print_json, print_result, say, warn


@click.command()
@click.argument("run")
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
@store_options
def export(run: str, file: Path, as_json: bool, **where: Any) -> None:
    """Write a whole run or study, finished or not, to one file."""
    from hortus.runs import lookup
    from hortus.studies import sharing

    warn(*sharing.export(lookup.opened(run, **where), file))
    size = file.stat().st_size
    result = {"run": run, "file": str(file), "bytes": size}
    print_result(result, f"Wrote {run} to {file} ({size:,} bytes).", as_json=as_json)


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
    from bus.connection.location import Location
    from hortus.cli.settings import read_settings
    from hortus.console.report import status_text
    from hortus.runs import archive, artifacts, lookup
    from hortus.runs.consent import awaits_consent, needing_consent

    given = read_settings(settings, run=name)
    for key in given.keys() - {"run"}:
        raise InvalidInput("unknown_key", f"import takes only run=NAME, not {key}. To change a run, fork it.")
    name = archive.import_(Location(**where), file, name=given.get("run"), accept_code=accept_code)
    run = lookup.opened(name, **where)
    summary, spec = run.summary(), run.spec()
    if as_json:
        print_json(summary)
        return
    say(f"Imported {name}, which is {status_text(summary)}.")
    if folder := artifacts.artifact_folder(spec):
        say(
            "An archive has no checkpoint, and an unfinished training learns from the start without it. "
            f"Copy the contents of the training's folder to {folder}"
        )
    if awaits_consent(spec):
        if trusted := needing_consent(spec):
            say(f"It would run {', '.join(trusted)}")
        say(f"Nothing that it names runs until you say so: {command_line('resume', name, '--accept-code')}")
    elif summary.status in ("interrupted", "paused"):
        say(f"Go on with: {command_line('resume', name)}")


COMMANDS = (export, import_)
