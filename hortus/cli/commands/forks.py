"""The commands `fork` and `diff`."""

from typing import TYPE_CHECKING, Any

import click

from contracts.errors import InvalidInput, alternatives
from hortus.cli.options import resume_options, serving_options, store_options, stored_code_option, where_of
from hortus.console.output import print_result

if TYPE_CHECKING:
    from hortus.runs.handle import Handle

_FORK_KEYS = ("run", "policy_uri", "seed", "max_ticks", "world", "limits")


@click.command()
@click.argument("parent", metavar="RUN")
@click.argument("settings", nargs=-1, metavar="[KEY=VALUE]...")
@click.option("--at-tick", type=int, required=True, metavar="T", help="Keep the first T ticks.")
@click.option("--run", "name", metavar="NEW", help="Name the fork.")
@click.option(
    "--accept-code", is_flag=True, help="Play on with code that has changed, or came from an archive."
)
@stored_code_option
@store_options
@serving_options
def fork(parent: str, settings: tuple[str, ...], at_tick: int, name: str | None, **options: Any) -> int:
    """Branch a run at a tick and play on, paying for nothing before it.

    KEY is policy_uri, seed, max_ticks, world.FIELD or limits.KEY.
    """
    from hortus.cli.settings import read_settings
    from hortus.console.foreground import resume
    from hortus.runs import lookup
    from hortus.runs.consent import load_with_consent
    from hortus.runs.fork import create_fork

    resuming, given = resume_options(options), read_settings(settings, run=name)
    for key in given:
        if key.partition(".")[0] not in _FORK_KEYS:
            raise InvalidInput("unknown_key", f"A fork cannot change {key}. {alternatives(key, _FORK_KEYS)}")
    source = lookup.opened(parent, stored_code=resuming.stored_code, **where_of(options))
    if resuming.accept_code:
        source.load = load_with_consent
    branch = create_fork(source, at_tick, name=given.pop("run", None), **_changes(source, given))
    return resume(branch, resuming, as_json=options["as_json"])


def _changes(source: "Handle", given: dict[str, str]) -> dict[str, Any]:
    """Returns the arguments for `create_fork`. The settings are parsed in the same way as a recipe's keys."""
    import msgspec

    from contracts.spec import Limits
    from hortus.cli.settings import applied
    from hortus.spec.validate import user_errors

    spec, limits = source.spec(), source.header().limits
    fields: dict[str, Any] = {
        "policy_uri": str | None,
        "seed": int,
        "max_ticks": int | None,
        "limits": Limits,
    }
    values = {"policy_uri": None, "seed": spec.seed, "max_ticks": spec.max_ticks, "limits": limits}
    world_fields = [key.split(".")[1] for key in given if key.startswith("world.")]
    if world_fields and spec.world:
        with user_errors("The world cannot be changed."):
            values["world"] = source.load(spec, spec.world)
        fields["world"] = type(values["world"])
    current = msgspec.defstruct("Fork", list(fields.items()))(**values)
    changes = msgspec.structs.asdict(applied(current, given))
    world = changes.pop("world", None)
    return changes | {"world": {field: getattr(world, field) for field in world_fields}}


@click.command()
@click.argument("first", metavar="RUN")
@click.argument("second", metavar="RUN")
@store_options
def diff(first: str, second: str, as_json: bool, **where: Any) -> None:
    """Show where and how two runs part."""
    from hortus.api import start
    from hortus.console.explain import difference_text

    found = start.open(first, **where).diff(start.open(second, **where))
    text = difference_text(found, (first, second)) if found else f"{first} and {second} have the same events."
    print_result({"runs": [first, second], "first_difference": found}, text, as_json=as_json)


COMMANDS = (fork, diff)
