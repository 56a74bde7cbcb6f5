"""The command that serves the inspector."""

from typing import Any

import click

from hortus.cli.options import location_options
from hortus.cli.output import command_line, say


@click.command()
@click.option(
    "--port", type=click.IntRange(0, 65535), default=7340, metavar="N", help="0 picks a free one [7340]."
)
@click.option(
    "--host",
    default="127.0.0.1",
    metavar="H",
    help="The address to listen on [127.0.0.1]. Beyond loopback it needs a token [HORTUS_UI_TOKEN].",
)
@location_options
def ui(port: int, host: str, **where: Any) -> None:
    """Look at runs, decisions and holds in a browser."""
    from bus.location import Location
    from hortus.inspector.library import Library
    from hortus.inspector.serving import serve

    library = Library(Location(**where), store_options=command_line().removeprefix("hortus"))
    serve(library, host, port, say)


COMMANDS = (ui,)
