"""The commands that run a recipe: `hortus VERB RECIPE KEY=VALUE...`.

Building a command imports neither the recipes nor the user's verb, so that `--help` stays quick.
"""

import ast
import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

import click

from contracts.errors import InvalidInput, alternatives
from hortus.cli.options import not_detachable, serving_options, store_options, with_options
from hortus.console.output import print_result
from hortus.text import printable

BUILT_IN_HELP = {
    "play": """Play one episode of a recipe.

    \b
    hortus play navigation
    hortus play navigation run=demo seed=7 env.num_agents=100 env.max_ticks=50
    hortus play my_world.py policy_uri=random:// limits.concurrency=8
    """,
    "sim": """Compare policies over the episodes of a suite.

    \b
    hortus sim navigation suite=eval policy_uris=run://alice.1,random://
    hortus sim arena builder=env episodes=20 sweep.env.regrowth=0.02,0.1
    """,
    "train": """Train a policy, and evaluate it. The same command again goes on from its checkpoint.

    \b
    hortus train navigation run=alice.1
    hortus train arena run=local.jack.1 trainer.total_timesteps=10_000_000
    """,
}
EPILOG = """RECIPE is a built-in name, a name in ./recipes/ or ./experiments/recipes/, or a .py file.
KEY is a field of the verb or of the recipe's config. A dry run shows them all."""

SETTING = re.compile(r"([^=/]*)=(.*)", re.DOTALL)  # A slash before the = makes it a recipe's path.


def verb_names() -> list[str]:
    return sorted({*BUILT_IN_HELP, *_verb_files()})


def verb_command(name: str) -> click.Command | None:
    """Returns the command for a built-in verb or for one in ./tools/, or None for any other name."""
    if name in BUILT_IN_HELP:
        command = _command(name, None, BUILT_IN_HELP[name])
        return command if name == "play" else not_detachable(command)
    file = _verb_files().get(name)
    return _command(name, file, _help_of(file)) if file else None


def _verb_files() -> dict[str, Path]:
    files = {}
    for file in Path("tools").glob("[!_.]*.py"):
        # Projects keep plain scripts in ./tools/ too, and importing one would run it.
        with suppress(OSError):
            if file.stem != "run" and re.search(rb"Tool\b", file.read_bytes()):
                files[file.stem] = file
    return files


def _help_of(file: Path) -> str:
    """Returns the first docstring of the file or of a class in it, without running the file."""
    with suppress(OSError, SyntaxError, ValueError):  # Running the verb reports these, with their line.
        module = ast.parse(file.read_bytes())
        classes = [node for node in module.body if isinstance(node, ast.ClassDef)]
        for text in (ast.get_docstring(module), *map(ast.get_docstring, reversed(classes))):
            if text:
                return printable(text)
    return printable(f"Run {file} on a recipe.")


def _command(verb: str, file: Path | None, help_text: str) -> click.Command:
    @click.command(verb, help=help_text, epilog=EPILOG)
    @verb_options
    def command(**options: Any) -> None:
        run_verb(verb, file, **options)

    return command


def verb_options(command: Callable[..., None]) -> Callable[..., None]:
    """Adds the options that `run_verb` takes."""
    options = (
        click.argument("words", nargs=-1, metavar="RECIPE [KEY=VALUE]..."),
        click.option("--run", metavar="NAME", help="Name the run. The same as run=NAME."),
        click.option("--builder", metavar="TAG", help="Pick a builder by its tag or its function's name."),
        click.option("--list", "listing", is_flag=True, help="Show the recipes and their builders."),
        click.option("--dry-run", is_flag=True, help="Show the final config, and run nothing."),
    )
    command = store_options(serving_options(command))
    for option in reversed(options):
        command = option(command)
    return command


def run_verb(verb: str, file: Path | None, *, words: tuple[str, ...], listing: bool, **options: Any) -> None:
    """Runs the tool in `file`, or the built-in one if that is None."""
    recipe, settings = read_words(words, run=options.pop("run"), builder=options.pop("builder"))
    if listing:
        _list(verb, file, recipe, as_json=options["as_json"])
    else:
        click.get_current_context().exit(_run(verb, file, recipe, settings, **options))


def read_words(words: Iterable[str], **options: str | None) -> tuple[str | None, dict[str, str]]:
    """Returns the recipe's name and the settings, with the `options` merged in as further keys."""
    recipe = None
    settings: dict[str, str] = {}
    for word in words:
        setting = SETTING.fullmatch(word)
        if setting and all(setting[1].split(".")):
            settings[setting[1]] = setting[2]
        elif recipe is None and not setting:
            recipe = word
        else:
            raise InvalidInput(
                "bad_argument", f"{word!r} is not KEY=VALUE. Give one recipe, then settings such as seed=7."
            )
    return recipe, with_options(settings, options)


def _list(verb: str, file: Path | None, name: str | None, *, as_json: bool) -> None:
    from hortus.recipes.recipe import locate_recipe, recipe_files
    from hortus.recipes.reports import list_entry, list_lines
    from hortus.recipes.runner import config_type, load_tool

    wanted = config_type(load_tool(verb, file or f"hortus.verbs.{verb}"))
    paths = recipe_files().values() if name is None else [locate_recipe(name)]
    entries = [list_entry(path, wanted, keep_going=name is None) for path in paths]
    print_result(entries, "\n".join(list_lines(entries, verb)), as_json=as_json)


def _run(
    verb: str, file: Path | None, name: str | None, settings: dict[str, str], *, dry_run: bool, **system: Any
) -> int:
    from hortus.recipes import SystemConfig
    from hortus.recipes.recipe import load_recipe, locate_recipe, recipe_files
    from hortus.recipes.reports import dry_run_report, dry_run_text
    from hortus.recipes.runner import invoke_user_verb, load_tool, prepare

    if name is None:
        raise InvalidInput(
            "missing_recipe", f"Name a recipe: hortus {verb} RECIPE. {alternatives('', recipe_files())}"
        )
    tool_class = load_tool(verb, file or f"hortus.verbs.{verb}")
    recipe = load_recipe(locate_recipe(name))
    tool = prepare(tool_class, recipe, settings, SystemConfig(recipe=recipe.name, **system))
    if not dry_run:
        return invoke_user_verb(verb, tool, settings) if file else tool.invoke(settings) or 0
    report = dry_run_report(verb, tool)
    print_result(report, dry_run_text(report), as_json=tool.system.as_json)
    return 0
