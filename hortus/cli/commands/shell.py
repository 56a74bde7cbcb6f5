"""The command `shell`."""

from contextlib import closing
from typing import cast

import click

from contracts.errors import HortusError
from hortus.cli.options import location_options
from hortus.console.output import ask, print_error, say


@click.command()
@click.option("--model", envvar="HORTUS_MODEL", metavar="URI", help="The assistant's model [HORTUS_MODEL].")
@location_options
@click.pass_context
def shell(context: click.Context, /, model: str | None, **where: str | None) -> None:
    """Register functions and solve problems at a prompt."""
    from hortus.shell.commands import Shell
    from hortus.shell.prompt import line_reader

    with closing(Shell(cast(click.Group, context.find_root().command), where, ask)) as repl:
        if model:
            repl.set_model(model)
        read = line_reader(repl.location)
        say("Type /help for the commands, and Ctrl-D to leave.", err=True)
        while True:
            try:
                repl.enter(read())
            except EOFError:
                return
            except (KeyboardInterrupt, click.Abort):
                say("", err=True)
            except click.ClickException as error:
                print_error(error.format_message())
            except HortusError as error:
                print_error(error)


COMMANDS = (shell,)
