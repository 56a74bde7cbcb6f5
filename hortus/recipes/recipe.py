"""Finding a recipe by name, and the builder in it that a verb needs."""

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
# The first folder wins, so a recipe that a later Hortus brings never replaces a user's.
FOLDERS = (Path("recipes"), Path("experiments/recipes"), BUILT_IN)


@dataclass(frozen=True)
class Recipe:
    name: str
    builders: list[Builder]
    passed_over: dict[str, str]

    def serving(self, wanted: Any) -> list[Builder]:
        """The builders that return a `wanted`, or something that converts to one."""
        accepted = [wanted, *REGISTRY.find_conversions_to(wanted)]
        return [one for one in self.builders if any(is_subtype(one.returns, kind) for kind in accepted)]

    def choose(self, wanted: Any, choice: str | None, *, key: str) -> Builder:
        """The one builder to call. `choice` is a tag or a function's name, which the user gives as `key`."""
        serving = self.serving(wanted)
        if not serving:
            raise self._none_serves(wanted)
        if choice is None:
            matches = [one for one in serving if is_subtype(one.returns, wanted)] or serving
            matches = [one for one in matches if one.tag == DEFAULT_TAG] or matches
        else:
            matches = [one for one in serving if one.tag == choice]
            if len(matches) != 1:
                matches = [one for one in serving if one.name == choice] or matches
            if not matches:
                raise self._no_such(choice, wanted, key)
        if len(matches) > 1:
            raise self._ambiguous(matches, key)
        return matches[0]

    def build(self, builder: Builder, wanted: Any) -> Any:
        """Call a builder, and convert what it returns to a `wanted`."""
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

    def _none_serves(self, wanted: Any) -> InvalidInput:
        accepted = " or ".join(map(type_name, [*members(wanted), *REGISTRY.find_conversions_to(wanted)]))
        lines = [
            f"The recipe {self.name} has no builder for this verb. "
            f"Add a function without arguments that is annotated to return {accepted}.",
            *(f"  It has {one}" for one in self.builders),
            *(f"  {name}() {reason}" for name, reason in self.passed_over.items()),
        ]
        return InvalidInput("missing_builder", "\n".join(lines))

    def _no_such(self, choice: str, wanted: Any, key: str) -> InvalidInput:
        serving = self.serving(wanted)
        suites = [one for one in serving if item_type(one.returns)] if key == "suite" else []
        notes = [f"{one} does not fit. " for one in self.builders if choice in (one.name, one.tag)]
        if choice in self.passed_over:
            notes.append(f"{choice}() {self.passed_over[choice]}. ")
        return InvalidInput(
            "unknown_builder",
            f"The recipe {self.name} has no {key} {choice!r} for this verb. "
            f"{''.join(notes)}{alternatives(choice, _handles(suites or serving))}",
        )

    def _ambiguous(self, matches: list[Builder], key: str) -> InvalidInput:
        lines = [
            f"Several builders of the recipe {self.name} fit this verb. Add one of:",
            *(f"  {key}={handle}  for {one}" for handle, one in zip(_handles(matches), matches, strict=True)),
        ]
        return InvalidInput("ambiguous_builder", "\n".join(lines))


def _handles(builders: list[Builder]) -> list[str]:
    """What to type for each builder: its tag if no other has it, else its name."""
    tags = [one.tag for one in builders]
    return [one.tag if one.tag and tags.count(one.tag) == 1 else one.name for one in builders]


def recipe_files() -> dict[str, Path]:
    """Every recipe that has a name, as seen from the working directory."""
    files = (path for folder in reversed(FOLDERS) for path in folder.glob("[!_.]*.py"))
    return dict(sorted({path.stem: path for path in files}.items()))


def locate_recipe(name: str) -> Path:
    """The file of a recipe, given by its name or by its path."""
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
