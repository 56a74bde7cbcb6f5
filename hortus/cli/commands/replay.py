"""The command `replay`. Given a recipe it runs the verb, and otherwise it folds a stored log."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from contracts.errors import InvalidInput
from hortus.cli import verbs
from hortus.cli.options import not_detachable, stored_code_option, where_of
from hortus.console.output import print_json, print_result, say, to_json

if TYPE_CHECKING:
    from hortus.runs.summary import Replay


@not_detachable
@click.command(epilog=verbs.EPILOG)
@click.option("--at", type=int, metavar="REVISION", help="With no recipe: stop at this world_revision.")
@click.option("--archive", type=click.Path(path_type=Path), metavar="FILE", help="Fold an exported run.")
@click.option("--accept-code", is_flag=True, help="With --archive: run the world's code that it names.")
@stored_code_option
@verbs.verb_options
def replay(
    at: int | None, archive: Path | None, accept_code: bool, stored_code: bool, **options: Any
) -> None:
    """Animate an episode of a recipe, or fold a run's log.

    With a recipe, it plays one episode and writes a page that animates it. With only --run, it folds that
    run's log and checks its digest, with no workers and no model. Add page=FILE for that run's page. With
    --archive it needs no server either.

    \b
    hortus replay navigation policy_uri=run://alice.1 page=alice.html
    hortus replay --run demo --at 40
    hortus replay --run demo page=demo.html
    """
    recipe, settings = verbs.read_words(options["words"], run=options["run"])
    if archive is not None:
        if recipe is not None or settings:
            raise InvalidInput("usage", "--archive names the run to fold. Leave out the recipe and --run.")
        from hortus.runs.archive import replay_archive

        _show(*replay_archive(archive, at=at, accept_code=accept_code), as_json=options["as_json"])
    elif accept_code:
        raise InvalidInput(
            "usage", "--accept-code goes with --archive. For a stored run: hortus resume RUN --accept-code"
        )
    elif recipe is not None or options["listing"]:
        if at is not None or stored_code:
            flag = "--stored-code" if stored_code else "--at"
            raise InvalidInput(
                "usage", f"{flag} is for a stored log. Leave out the recipe, and give --run RUN."
            )
        verbs.run_verb("replay", None, **options)
    elif list(settings) == ["run"]:
        from hortus.runs import lookup
        from hortus.runs.summary import Replay

        handle = lookup.opened(settings["run"], stored_code=stored_code, **where_of(options))
        folded = handle.reader().replay(at)
        drawing = None if options["as_json"] else folded.world.draw(folded.state)
        _show(Replay.of(handle.name, folded), drawing, as_json=options["as_json"])
    elif settings.keys() == {"run", "page"} and at is None:
        from hortus.inspector.replay_page import require_writable, write_page
        from hortus.runs import lookup

        require_writable(page := Path(settings["page"]))
        handle = lookup.opened(settings["run"], stored_code=stored_code, **where_of(options))
        fields, text, _ = write_page(handle, page)
        print_result({"run": handle.name} | fields, text, as_json=options["as_json"])
    else:
        raise InvalidInput(
            "usage",
            "Give a recipe, as in `hortus replay navigation`, or only a stored run, with --run RUN. "
            "A stored run takes either --at or page=FILE.",
        )


def _show(folded: "Replay", drawing: str | None, *, as_json: bool) -> None:
    if as_json:
        print_json(folded)
        return
    say(drawing or to_json(folded.state, indent=2))
    say(f"{folded.run} at tick {folded.ticks:,}, world_revision {folded.world_revision:,}")
    say(f"digest {folded.digest}")


COMMANDS = (replay,)
