"""Options that several commands share."""

from collections.abc import Callable, Mapping
from typing import Any, TypeVar

import click

from contracts.errors import InvalidInput

Command = TypeVar("Command", bound=Callable[..., Any])


def _stack(*options: Callable[[Command], Command]) -> Callable[[Command], Command]:
    def decorate(command: Command) -> Command:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


def location_options(command: Command) -> Command:
    """Passes `data_dir` and `redis_url`. Their variables are read where the store is opened."""
    decorate: Callable[[Command], Command] = _stack(
        click.option("--data-dir", metavar="DIR", help="Where state lives [HORTUS_DATA_DIR, or .hortus]."),
        click.option("--redis-url", metavar="URL", help="Use your own Redis or Valkey [HORTUS_REDIS_URL]."),
    )
    return decorate(command)


def store_options(command: Command) -> Command:
    """Passes `data_dir`, `redis_url` and `as_json`."""
    as_json = click.option("--json", "as_json", is_flag=True, help="Print one JSON document.")
    return location_options(as_json(command))


def serving_options(command: Command) -> Command:
    """Passes `pool`, `detach` and `workers`."""
    decorate: Callable[[Command], Command] = _stack(
        click.option(
            "--workers",
            type=click.IntRange(1, 64),
            default=1,
            metavar="N",
            help="Start N workers of each role.",
        ),
        click.option("--pool", metavar="NAME", help="Hand the run to standing workers instead."),
        click.option("--detach", is_flag=True, help="With --pool: return at once."),
    )
    return decorate(command)


def attended(command: click.Command) -> click.Command:
    """For one that cannot be detached. Its help leaves the option out, and giving it is told the reason."""
    for option in command.params:
        if isinstance(option, click.Option) and option.name == "detach":
            option.hidden = True
    return command


def with_options(settings: dict[str, str], options: Mapping[str, str | None]) -> dict[str, str]:
    """`--run NAME` and `run=NAME` mean the same."""
    for key, value in options.items():
        if value is not None and settings.setdefault(key, value) != value:
            raise InvalidInput(
                "conflicting_keys", f"--{key} {value} and {key}={settings[key]} disagree. Give one of them."
            )
    return settings
