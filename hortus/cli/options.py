"""Options that several commands share."""

import os
from collections.abc import Callable, Mapping
from functools import partial, wraps
from typing import TYPE_CHECKING, Any, TypeVar

import click

from contracts.errors import InvalidInput

if TYPE_CHECKING:
    from hortus.runs.options import ResumeOptions

Command = TypeVar("Command", bound=Callable[..., Any])

_STORE_URL = "HORTUS_STORE_URL"


def location_options(command: Command) -> Command:
    """Adds `data_dir` and `redis_url`. `Location` reads their environment variables."""
    path = click.option("--data-dir", metavar="DIR", help="Where state lives [HORTUS_DATA_DIR, or .hortus].")
    url = click.option("--redis-url", metavar="URL", help="Use your own Redis or Valkey [HORTUS_REDIS_URL].")
    store = click.option(
        "--store-url",
        metavar="URL",
        expose_value=False,
        callback=_set_store_url,
        help="Where your own Redis seals its runs: file:// or s3:// [HORTUS_STORE_URL].",
    )
    return path(url(store(command)))


def _set_store_url(context: click.Context, _option: click.Parameter, url: str | None) -> None:
    """Only the first connection needs it, since the Redis then notes it. So it is passed as its variable is."""
    if url:
        context.call_on_close(partial(os.environ.update, {_STORE_URL: os.environ.get(_STORE_URL, "")}))
        os.environ[_STORE_URL] = url


def store_options(command: Command) -> Command:
    """Adds `data_dir`, `redis_url` and `as_json`."""
    as_json = click.option("--json", "as_json", is_flag=True, help="Print one JSON document.")
    return location_options(as_json(command))


def reading_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """`store_options`, for a command that takes hardly longer than its embedded server takes to start."""

    @wraps(command)
    def with_server(**options: Any) -> Any:
        from bus.connection.embedded import data_dir_of, start_early

        if not (options["redis_url"] or os.environ.get("HORTUS_REDIS_URL")):
            start_early(data_dir_of(options["data_dir"]))
        return command(**options)

    return store_options(with_server)


def serving_options(command: Command) -> Command:
    """Adds `workers`, `pool` and `detach`."""
    workers = click.option(
        "--workers", type=click.IntRange(1, 64), default=1, metavar="N", help="Start N workers of each role."
    )
    pool = click.option("--pool", metavar="NAME", help="Hand the run to standing workers instead.")
    detach = click.option("--detach", is_flag=True, help="With --pool: return at once.")
    return workers(pool(detach(command)))


def stored_code_option(command: Command) -> Command:
    """Adds `stored_code`."""
    text = "Use the code that the run stored, whatever the files are now."
    return click.option("--stored-code", is_flag=True, help=text)(command)


def where_of(options: Mapping[str, Any]) -> dict[str, Any]:
    """Picks the values of `location_options` out of a command's options."""
    return {name: options[name] for name in ("data_dir", "redis_url")}


def resume_options(options: Mapping[str, Any], kind: str = "play") -> "ResumeOptions":
    """Builds the ResumeOptions from the values of `serving_options` and of the two that choose its code."""
    from hortus.runs.options import ResumeOptions

    code = {name: options.get(name, False) for name in ("accept_code", "stored_code")}
    return ResumeOptions(options["workers"], options["pool"], options["detach"], kind, **code)


def not_detachable(command: click.Command) -> click.Command:
    """Hides --detach from the help. The option still parses, so that its error can say why it is refused."""
    for option in command.params:
        if isinstance(option, click.Option) and option.name == "detach":
            option.hidden = True
    return command


def with_options(settings: dict[str, str], options: Mapping[str, str | None]) -> dict[str, str]:
    """Merges options into the settings, since `--run NAME` and `run=NAME` mean the same."""
    for key, value in options.items():
        if value is not None and settings.setdefault(key, value) != value:
            raise InvalidInput(
                "conflicting_keys", f"--{key} {value} and {key}={settings[key]} disagree. Give one of them."
            )
    return settings
