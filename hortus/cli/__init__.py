"""The `hortus` command. Each subcommand imports what it needs when it runs, so that `--help` is instant."""

import signal
import sys
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib import import_module
from pkgutil import iter_modules
from typing import Any

import click

from contracts.errors import HortusError, InvalidInput, alternatives
from hortus.cli import commands, verbs
from hortus.console.output import print_error, print_json, warn

# A user's verb may have had one of these names first, and then keeps it.
_NEWER_THAN_USERS_VERBS = {"answer", "code", "sample"}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(dict.fromkeys([*verbs.verb_names(), *self.commands]))

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        own = verbs.verb_command(cmd_name) if cmd_name in _NEWER_THAN_USERS_VERBS else None
        return own or self.commands.get(cmd_name) or verbs.verb_command(cmd_name)

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if args and (option := args[0].partition("=")[0]) in ("--data-dir", "--redis-url", "--json"):
            raise InvalidInput("usage", f"{option} follows the command's name: hortus COMMAND {option} ...")
        return super().parse_args(ctx, args)

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        known = self.list_commands(ctx)
        if args[0] not in known:
            raise InvalidInput(
                "unknown_command", f"There is no command {args[0]}. {alternatives(args[0], known, most=40)}"
            )
        return super().resolve_command(ctx, args)

    def main(self, args: Sequence[str] | None = None, *rest: Any, **options: Any) -> Any:
        words = sys.argv[1:] if args is None else list(args)
        options["standalone_mode"], as_json = False, "--json" in words
        try:
            with _plain_warnings():
                sys.exit(super().main(words, *rest, **options))
        except click.Abort:
            if as_json:
                _print_json_error("interrupted", "interrupted", "Interrupted.")
            sys.exit(130)
        except click.ClickException as error:
            error.show()
            _fail(InvalidInput("usage", error.format_message()), as_json=as_json)
        except HortusError as error:
            print_error(error)
            _fail(error, as_json=as_json)


@contextmanager
def _plain_warnings() -> Iterator[None]:
    """Hortus's own warnings are shown without the line of Python that gave them."""
    usual = warnings.showwarning

    def show(message: Warning | str, category: type[Warning], *rest: Any) -> None:
        warn(str(message)) if category is UserWarning else usual(message, category, *rest)

    with warnings.catch_warnings():
        warnings.showwarning = show  # type: ignore[assignment]
        yield


def _print_json_error(error_class: str, code: str, message: str) -> None:
    print_json({"error": {"class": error_class, "code": code, "message": message}})


def _fail(error: HortusError, *, as_json: bool) -> None:
    if as_json:
        _print_json_error(error.error_class, error.code, str(error))
    sys.exit(2 if isinstance(error, InvalidInput) else 3 if error.code == "store_full" else 1)


@click.group(
    cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110}
)
@click.version_option(package_name="hortus", prog_name="hortus")
def main() -> None:
    """Worlds of agents that survive crashes and explain themselves.

    Start with: hortus play navigation
    """
    if signal.getsignal(signal.SIGINT) == signal.SIG_IGN:  # Shells ignore SIGINT in background jobs.
        signal.signal(signal.SIGINT, signal.default_int_handler)


for _module in iter_modules(commands.__path__):
    for _command in import_module(f"{commands.__name__}.{_module.name}").COMMANDS:
        main.add_command(_command)
