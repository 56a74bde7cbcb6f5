"""What `--list` and `--dry-run` show, as data for `--json` and as lines for people."""

import inspect
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from contracts.errors import InvalidInput
from hortus.recipes.annotations import type_name
from hortus.recipes.fields import leaves, plain
from hortus.recipes.recipe import BUILT_IN, Recipe, load_recipe
from hortus.recipes.tool import Tool
from hortus.text import aligned

Entry = dict[str, Any]


def list_entry(path: Path, wanted: Any, *, keep_going: bool) -> Entry:
    """Describes one recipe and its builders. With `keep_going`, a broken recipe's error goes in the entry."""
    entry = {"recipe": path.stem, "path": None if path.parent == BUILT_IN else str(path)}
    try:
        return entry | {"builders": _builders(load_recipe(path), wanted), "error": None}
    except InvalidInput as error:
        if not keep_going:
            raise
        return entry | {"builders": [], "error": str(error)}


def _builders(recipe: Recipe, wanted: Any) -> list[Entry]:
    serving = recipe.serving(wanted)
    return [
        {
            "name": builder.name,
            "tag": builder.tag,
            "returns": type_name(builder.returns),
            "fits": builder in serving,
            "summary": (inspect.getdoc(builder.function) or "").partition("\n")[0],
        }
        for builder in recipe.builders
    ]


def list_lines(entries: list[Entry], verb: str) -> Iterator[str]:
    for entry in entries:
        yield f"{entry['recipe']} ({entry['path'] or 'built in'})"
        rows = [_row(builder) for builder in entry["builders"]]
        yield from aligned(rows) if rows else [f"    {entry['error'] or 'It has no builders.'}"]
    yield f"\n* fits {verb}. Where several do, pick one with builder=NAME or builder=TAG."


def _row(builder: Entry) -> tuple[str, ...]:
    mark = "*" if builder["fits"] else " "
    tag = f" [{builder['tag']}]" if builder["tag"] else ""
    return f"  {mark} {builder['name']}{tag}", builder["returns"], builder["summary"]


def dry_run_report(verb: str, tool: Tool[Any]) -> Entry:
    shown: Entry = plain(tool._shown())
    return {"verb": verb, "recipe": tool.system.recipe, "builder": tool._builder} | shown


def dry_run_text(report: Entry) -> str:
    return "\n".join(f"{key} = {json.dumps(value, ensure_ascii=False)}" for key, value in leaves(report))
