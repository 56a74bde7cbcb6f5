"""The command `ui`, which serves the inspector."""

from typing import Any

import click

from hortus.cli.options import location_options
from hortus.console.output import program, say, store_flags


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
    from bus.connection.location import Location
    from hortus.inspector.run_cache import RunCache
    from hortus.inspector.server import serve

    cache = RunCache(Location(**where), program=program(), store_options=store_flags())
    serve(cache, host, port, say)


COMMANDS = (ui,)
