"""The commands that only read: `runs`, `events`, `trace`, `table` and `status`."""

import sys
from collections.abc import Iterator
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

import click

from contracts.errors import InvalidInput
from hortus.cli.options import reading_options, stored_code_option
from hortus.console.output import command_line, print_json, print_result, print_stream, print_table, say
from hortus.text import counted

_FORMATS = ("csv", "jsonl", "parquet")


@click.command()
@click.option("--limit", type=click.IntRange(1, 10**9), metavar="N", help="Only the newest N.")
@click.option("--match", metavar="TEXT", default="", help="Only those whose name has this text.")
@reading_options
def runs(limit: int | None, match: str, as_json: bool, **where: Any) -> None:
    """List the runs, oldest first."""
    from rich.filesize import decimal

    from hortus.runs.lookup import existing_server
    from hortus.runs.summary import newest_runs, summarize_each

    server = existing_server(**where)
    summaries = (
        summarize_each(server.store, newest_runs(server.store, limit=limit, match=match)) if server else []
    )
    if as_json:
        print_json(summaries)
    elif summaries:
        rows = (
            (it.run, it.kind, it.status, it.ticks, it.decisions, decimal(it.size_bytes or 0), it.digest[:12])
            for it in summaries
        )
        print_table(("run", "kind", "status", "ticks", "decisions", "size", "digest"), rows)
    elif match:
        say(f"No run has {match} in its name.")
    else:
        say(f"There are no runs here. Start one with: {command_line('play', 'navigation')}")


@click.command()
@click.argument("run")
@click.option("--follow", is_flag=True, help="Go on while the run is being served.")
@click.option("--after", metavar="EVENT_ID", help="Start after this event.")
@reading_options
def events(run: str, follow: bool, after: str | None, as_json: bool, **where: Any) -> None:
    """Print a run's WorldEvents as JSON Lines."""
    from hortus.api import start

    print_stream(start.open(run, **where).events(after=after, follow=follow), as_list=as_json, flush=follow)


@click.command()
@click.argument("request_id")
@reading_options
def trace(request_id: str, as_json: bool, **where: Any) -> None:
    """Show one decision, from observation to event."""
    from hortus.analysis.trace import no_such_request, trace
    from hortus.console.explain import trace_text
    from hortus.runs.lookup import existing_server, owning

    run = owning(existing_server(**where), request_id, no_such_request(request_id))
    found = trace(run.store, run.header(), request_id)
    print_result(found, trace_text(found), as_json=as_json)


@click.command()
@click.argument("run")
@click.argument("name", metavar="events|decisions|steps|metrics|episodes|points|front")
@click.option(
    "--format", "form", type=click.Choice(_FORMATS), help="By default, the ending of FILE, or else csv."
)
@click.option(
    "--output", type=click.Path(dir_okay=False, path_type=Path), metavar="FILE", help="Write to this file."
)
@stored_code_option
@reading_options
def table(
    run: str, name: Any, form: str | None, output: Path | None, stored_code: bool, as_json: bool, **where: Any
) -> None:
    """Print a table of flat rows, also in mid-run."""
    from hortus.console.spreadsheet import write_csv
    from hortus.console.table_file import write_table
    from hortus.runs import lookup
    from hortus.studies import tables

    if form == "parquet" and not output:
        raise InvalidInput("usage", f"Parquet is not text, so it needs a file. Add --output {name}.parquet")
    with redirect_stdout(sys.stderr):
        found = tables.table(lookup.opened(run, stored_code=stored_code, **where), name)
    columns, rows = found.columns, _without_prints(found.records())
    if output:
        ending = output.suffix.lower().removeprefix(".")
        count = write_table(output, form or (ending if ending in _FORMATS else "csv"), columns, rows)
        result = {"run": run, "file": str(output), "rows": count}
        print_result(result, f"Wrote {counted(count, 'row')} to {output}.", as_json=as_json)
    elif as_json or form == "jsonl":
        print_stream(rows, as_list=as_json)
    else:
        write_csv(sys.stdout, columns, rows)


def _without_prints(rows: Iterator[dict[str, Any]]) -> Iterator[dict[str, Any]]:
    """The metrics come from the user's code. What that prints goes to standard error, and not among the rows."""
    while True:
        with redirect_stdout(sys.stderr):
            row = next(rows, None)
        if row is None:
            return
        yield row


@click.command()
@reading_options
def status(as_json: bool, **where: Any) -> None:
    """Show the workers, the queues and whatever waits for a person."""
    from hortus.console.report import hold_text
    from hortus.runs.lookup import existing_server
    from hortus.runs.summary import Activity, activity

    server = existing_server(**where)
    now = activity(server.store) if server else Activity([], [], [])
    if as_json:
        print_json(now)
        return
    for title, rows in {"workers": now.workers, "work on the queues": now.queues}.items():
        if rows:
            print_table(list(rows[0]), (row.values() for row in rows))
        else:
            say(f"No {title}.")
        say("")
    holds = [f"{hold.run}: {hold_text(hold)}" for hold in now.waiting]
    say("\n\n".join(holds) or "Nothing waits for a person.")


COMMANDS = (runs, events, trace, table, status)
