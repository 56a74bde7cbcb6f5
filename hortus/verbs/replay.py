"""The verb that plays one episode and writes a page that animates it."""

from pathlib import Path
from typing import TYPE_CHECKING

from contracts.errors import InvalidInput
from hortus.files import file_name
from hortus.verbs.play import PlayTool

if TYPE_CHECKING:
    from hortus.runs.driver import Report
    from hortus.runs.handle import Handle


class ReplayTool(PlayTool):
    """`page` is the file to write. By default it is in the data directory."""

    page: Path | None = None

    def invoke(self, args: dict[str, str]) -> int:
        from bus.connection.location import Location  # A dry run needs no Redis client.
        from hortus.inspector.replay_page import require_writable
        from hortus.runs.handle import made_up_name

        system = self.system
        name = made_up_name(system.recipe) if self.run is None else self.run
        page = self.page or Location(system.data_dir).data_dir / "replays" / f"{file_name(name)}.html"
        if system.detach:
            raise InvalidInput("cannot_detach", "The page needs the whole episode. Leave out --detach.")
        if self.page:
            require_writable(page)
        return self._play(name, lambda run: _page_once_played(run, page))


def _page_once_played(run: "Handle", page: Path) -> "Report | None":
    from hortus.console.output import command_line, say
    from hortus.inspector.replay_page import write_page

    now = run.summary()
    if now.status == "finished" or now.asleep:
        return write_page(run, page)
    later = command_line("replay", "--run", run.name, f"page={page}")
    say(f"The episode has not finished. Write its page, now or later, with: {later}", err=True)
    return None
