"""The command `code`."""

from pathlib import Path
from typing import Any

import click

from hortus.cli.options import store_options
from hortus.console.output import print_json, print_table, say


@click.command()
@click.argument("run")
@click.option("--diff", is_flag=True, help="Show how today's files differ.")
@click.option("--write", type=click.Path(path_type=Path), metavar="DIR", help="Write the files to DIR.")
@store_options
def code(run: str, diff: bool, write: Path | None, as_json: bool, **where: Any) -> None:
    """List the files that a run stored, compare them with today's, or write them out."""
    from hortus.runs import lookup, stored_files

    stored = stored_files.read(lookup.opened(run, stored_code=True, **where).spec())
    written = [] if write is None else stored_files.write(stored.files, write)
    changes = "".join(each.diff() for each in stored.files) if diff else None
    if as_json:
        files = [
            {"module": each.module, "file": each.file, "sha256": each.sha256, "today": each.today()}
            for each in stored.files
        ]
        others = {"values": stored.values, "packages": stored.packages, "diff": changes, "written": written}
        print_json({"run": run, "files": files} | others)
        return
    if not stored.files:
        say(f"{run} uses only installed code, so it stored none.")
    elif diff:
        say(changes.rstrip("\n") if changes else "No file has changed.")
    elif write is None:
        print_table(("module", "today", "file"), ((it.module, it.today(), it.file) for it in stored.files))
        packages = [f"{name} {version}" for name, version in stored.packages.items()]
        for title, names in (("Values", stored.values), ("Packages", packages)):
            if names:
                say(f"{title}: {', '.join(names)}")
    for file in written:
        say(f"Wrote {file}")


COMMANDS = (code,)
