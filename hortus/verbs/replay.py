"""The verb that plays one episode and writes a page that animates it."""

from pathlib import Path

from contracts.errors import InvalidInput
from hortus.files import file_name
from hortus.verbs.play import PlayTool


class ReplayTool(PlayTool):
    """`page` is the file to write. By default it is in the data directory."""

    page: Path | None = None

    def invoke(self, args: dict[str, str]) -> int:
        from bus.connection.location import Location  # A dry run needs no Redis client.
        from hortus.inspector.replay_page import write_page
        from hortus.runs.handle import made_up_name

        system = self.system
        name = made_up_name(system.recipe) if self.run is None else self.run
        page = self.page or Location(system.data_dir).data_dir / "replays" / f"{file_name(name)}.html"
        if system.detach:
            raise InvalidInput("cannot_detach", "The page needs the whole episode. Leave out --detach.")
        if self.page and (page.is_dir() or not page.parent.is_dir()):
            raise InvalidInput("bad_value", f"Cannot use page={page}. Name a file in a folder that exists.")
        return self._play(name, lambda run: write_page(run, page.absolute()))
