"""Finds a recipe by name, and chooses the builder in it that a verb needs."""

from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any

from contracts.errors import InvalidInput, alternatives
from hortus.recipes.annotations import is_instance, is_subtype, item_type, members, type_name
from hortus.recipes.builders import DEFAULT_TAG, Builder, find_builders
from hortus.recipes.conversions import REGISTRY
from hortus.recipes.user_files import import_from_project, users_code

BUILT_IN = Path(__file__).with_name("builtin")
# Earlier folders win, so that a new built-in recipe never hides a user's.
FOLDERS = (Path("recipes"), Path("experiments/recipes"), BUILT_IN)


@dataclass(frozen=True)
class Recipe:
    name: str
    builders: list[Builder]
    non_builders: dict[str, str]

    def serving(self, wanted: Any) -> list[Builder]:
        """Returns the builders whose result is a `wanted`, or converts to one."""
        accepted = [wanted, *REGISTRY.find_conversions_to(wanted)]
        return [one for one in self.builders if any(is_subtype(one.returns, kind) for kind in accepted)]

    def choose(self, wanted: Any, choice: str | None, *, key: str) -> Builder:
        """Returns the builder to call. `choice` is the tag or function name that the user gave as `key=`."""
        serving = self.serving(wanted)
        if not serving:
            raise self._no_builder_error(wanted)
        if choice is None:
            matches = [one for one in serving if is_subtype(one.returns, wanted)] or serving
            matches = [one for one in matches if one.tag == DEFAULT_TAG] or matches
        else:
            matches = [one for one in serving if one.tag == choice]
            if len(matches) != 1:
                matches = [one for one in serving if one.name == choice] or matches
            if not matches:
                raise self._unknown_builder_error(choice, wanted, key)
        if len(matches) > 1:
            raise self._ambiguous(matches, key)
        return matches[0]

    def build(self, builder: Builder, wanted: Any) -> Any:
        """Calls a builder, and converts its result to a `wanted`."""
        who = f"The builder {builder.name}() of the recipe {self.name}"
        with users_code("builder_failed", f"{who} failed"):
            config = builder.function()
        if not is_instance(config, builder.returns):
            raise InvalidInput(
                "builder_failed",
                f"{who} returned {config!r:.80}, but its annotation says {type_name(builder.returns)}. "
                "Make the two agree.",
            )
        with users_code("conversion_failed", f"{who} returned something that failed to convert"):
            return REGISTRY.convert(config, wanted, self.name)

    def _no_builder_error(self, wanted: Any) -> InvalidInput:
        accepted = " or ".join(map(type_name, [*members(wanted), *REGISTRY.find_conversions_to(wanted)]))
        lines = [
            f"The recipe {self.name} has no builder for this verb. "
            f"Add a function without arguments that is annotated to return {accepted}.",
            *(f"  It has {one}" for one in self.builders),
            *(f"  {name}() {reason}" for name, reason in self.non_builders.items()),
        ]
        return InvalidInput("missing_builder", "\n".join(lines))

    def _unknown_builder_error(self, choice: str, wanted: Any, key: str) -> InvalidInput:
        serving = self.serving(wanted)
        suites = [one for one in serving if item_type(one.returns)] if key == "suite" else []
        notes = [f"{one} does not fit. " for one in self.builders if choice in (one.name, one.tag)]
        if choice in self.non_builders:
            notes.append(f"{choice}() {self.non_builders[choice]}. ")
        return InvalidInput(
            "unknown_builder",
            f"The recipe {self.name} has no {key} {choice!r} for this verb. "
            f"{''.join(notes)}{alternatives(choice, _choices(suites or serving))}",
        )

    def _ambiguous(self, matches: list[Builder], key: str) -> InvalidInput:
        lines = [f"Several builders of the recipe {self.name} fit this verb. Add one of:"]
        lines += (f"  {key}={word}  for {one}" for word, one in zip(_choices(matches), matches, strict=True))
        return InvalidInput("ambiguous_builder", "\n".join(lines))


def _choices(builders: list[Builder]) -> list[str]:
    """Returns what a user types to pick each builder: its tag if that is unique, else its name."""
    tags = [one.tag for one in builders]
    return [one.tag if one.tag and tags.count(one.tag) == 1 else one.name for one in builders]


def recipe_files() -> dict[str, Path]:
    """Returns the file of each recipe that can be found by name from the working directory."""
    files = (path for folder in reversed(FOLDERS) for path in folder.glob("[!_.]*.py"))
    return dict(sorted({path.stem: path for path in files}.items()))


def locate_recipe(name: str) -> Path:
    """Returns the file of a recipe, given its name or its path."""
    known = recipe_files()
    if name in known:
        return known[name]
    path = Path(name)
    if path.suffix != ".py":
        raise InvalidInput(
            "unknown_recipe",
            f"There is no recipe named {name!r}. {alternatives(name, known)} "
            "Your own go in ./recipes/, or give the path of a .py file.",
        )
    try:
        path.open("rb").close()
    except OSError as error:
        raise InvalidInput(
            "unknown_recipe",
            f"The recipe file {name} cannot be read: {error.strerror}. Check the path, or name a recipe. "
            f"{alternatives(path.stem, known)}",
        ) from None
    return path


def load_recipe(path: Path) -> Recipe:
    with users_code("recipe_failed", f"The recipe {path.stem} failed on import"):
        if path.parent == BUILT_IN:
            module = import_module(f"hortus.recipes.builtin.{path.stem}")
        else:
            module = import_from_project(path)
    return Recipe(path.stem, *find_builders(module))
