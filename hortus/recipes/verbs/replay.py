"""The verb that plays one episode and writes a page that animates it."""

from pathlib import Path

from contracts.errors import InvalidInput
from hortus.recipes.verbs.play import PlayTool


class ReplayTool(PlayTool):
    """`page` is the file to write. By default it is in the data directory."""

    page: Path | None = None

    def invoke(self, args: dict[str, str]) -> int:
        from bus import runs  # A dry run needs no Redis client.
        from bus.location import Location
        from hortus import pinning
        from hortus.checking import checked_limits
        from hortus.cli.playing import serve
        from hortus.handle import made_up_name
        from hortus.inspector.replay_page import write_page
        from hortus.sites import Server
        from hortus.train.files import file_name
        from hortus.watching import Serving

        system, limits = self.system, checked_limits(self.limits)
        name = made_up_name(system.recipe) if self.run is None else self.run
        runs.require_valid_name(name)
        location = Location(system.data_dir, system.redis_url)
        page = self.page or location.data_dir / "replays" / f"{file_name(name)}.html"
        if system.detach:
            raise InvalidInput("cannot_detach", "The page needs the whole episode. Leave out --detach.")
        if self.page and (page.is_dir() or not page.parent.is_dir()):
            raise InvalidInput("bad_value", f"Cannot use page={page}. Name a file in a folder that exists.")
        pinned = pinning.pin(self.spec(), limits, data_dir=location.data_dir)
        server = Server(location)
        return serve(
            server,
            name,
            Serving(system.workers, system.pool),
            pinned.load,
            lambda serving: server.start(name, pinned.spec, limits, serving),
            as_json=system.as_json,
            account=lambda run: write_page(run, page.absolute()),
        )
