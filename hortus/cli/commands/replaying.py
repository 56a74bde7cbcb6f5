"""`replay`: with a recipe it is a verb, and without one it folds a stored log."""

from typing import Any

import click

from contracts.errors import InvalidInput
from hortus.cli import verbs
from hortus.cli.output import print_json, say, to_json


@click.command(epilog=verbs.EPILOG)
@click.option("--at", type=int, metavar="REVISION", help="With no recipe: stop at this world_revision.")
@verbs.verb_options
def replay(at: int | None, **options: Any) -> None:
    """Animate an episode of a recipe, or fold a run's log.

    With a recipe, it plays one episode and writes a page that animates it. With only --run, it folds that
    run's log and checks its digest, with no workers and no model.

    \b
    hortus replay navigation policy_uri=run://alice.1 page=alice.html
    hortus replay --run demo --at 40
    """
    recipe, settings = verbs.read_words(options["words"], run=options["run"])
    if recipe is not None or options["listing"]:
        if at is not None:
            raise InvalidInput("usage", "--at is for a stored log. Leave out the recipe, and give --run RUN.")
        verbs.run_verb("replay", None, **options)
    elif list(settings) == ["run"]:
        where = {name: options[name] for name in ("data_dir", "redis_url")}
        _fold(settings["run"], at, as_json=options["as_json"], **where)
    else:
        raise InvalidInput(
            "usage", "Give a recipe, as in `hortus replay navigation`, or only a stored run, with --run RUN."
        )


def _fold(run: str, at: int | None, *, as_json: bool, **where: Any) -> None:
    from hortus import api

    handle = api.open(run, **where)
    folded = handle.replay(at)
    if as_json:
        print_json(folded)
        return
    say(handle._rules(handle._spec()).world.draw(folded.state) or to_json(folded.state, indent=2))
    say(f"{run} at tick {folded.ticks:,}, world_revision {folded.world_revision:,}\ndigest {folded.digest}")


COMMANDS = (replay,)
