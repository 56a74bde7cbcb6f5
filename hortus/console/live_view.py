"""The live view on a terminal: a progress bar under the world's own drawing of itself."""

import time
from collections.abc import Generator

from rich.console import Console, Group
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.spinner import Spinner
from rich.table import Table
from rich.text import Text

from bus.connection.store import Store
from bus.storage.headers import Header
from contracts.stored_spec import StoredSpec
from hortus.text import printable
from workers.engine.projection import Projection
from workers.replay import project, rules_of, ticks
from workers.usercode.deadline import Overdue, deadline
from workers.usercode.loader import Loader, changed_files
from workers.usercode.origins import where

_FRAME_S = 0.05
# A quick run ends before anyone can watch it, so the animation may lag by up to this many frames.
_MOST_FRAMES_BEHIND = 60
_COLOURS = {r"#+": "grey50", r"~+": "bold blue", r"\.+": "green dim", r"@+": "bold yellow"}


class LiveLine:
    """A status line that is updated in place, for a run with no world to draw."""

    def __init__(self, text: str) -> None:
        self._spinner = Spinner("dots")
        self._live = Live(self._spinner, console=Console(stderr=True), transient=True, redirect_stdout=False)
        self.show(text)
        self._live.start()

    def show(self, text: str) -> None:
        self._spinner.text = Text(printable(text))

    def close(self) -> None:
        self._live.stop()


class LiveView:
    def __init__(self, store: Store, run: Header, spec: StoredSpec, load: Loader) -> None:
        self._store, self._run, self._spec = store, run, spec
        self._console = Console(stderr=True)
        self._live = Live(console=self._console, auto_refresh=False, redirect_stdout=False)
        self._counts = self._picture = ""
        self._next_frame = 0.0
        self._projection: Projection | None = None
        self._frames = self._animate(load)
        self._live.start()

    def show(self, run: Header, counts: str) -> None:
        self._run, self._counts = run, counts
        if time.monotonic() >= self._next_frame:
            began = time.monotonic()
            self._draw(frames_left=_MOST_FRAMES_BEHIND)
            # Drawing takes at most a fifth of the time, which leaves the CPU to the run.
            self._next_frame = began + max(_FRAME_S, 5 * (time.monotonic() - began))

    def close(self) -> None:
        try:
            frames = _MOST_FRAMES_BEHIND if self._run.status == "finished" else 1
            while frames > 1 and self._ticks_behind():
                frames -= 1
                self._draw(frames_left=frames)
                time.sleep(_FRAME_S)
            self._draw(frames_left=1)
        finally:
            self._live.stop()

    def _ticks_behind(self) -> int:
        return self._run.ticks - self._projection.runtime.tick if self._projection else 0

    def _draw(self, *, frames_left: int) -> None:
        try:
            with deadline(self._run.limits.world_timeout_s):
                for _ in range(max(1, -(-self._ticks_behind() // frames_left))):
                    next(self._frames, None)
                if self._projection:
                    self._picture = self._projection.world.draw(self._projection.state) or ""
        except (Exception, Overdue) as error:  # A picture must not stop the run.
            self._projection, self._picture = None, f"No picture: {where(error)}"
            self._frames.close()
        self._live.update(self._layout(), refresh=True)

    def _animate(self, load: Loader) -> Generator[object, None, None]:
        """Advances the projection by one tick at each step, if the log has another."""
        spec, uid = self._spec, self._run.uid
        if spec.world is None or changed_files(spec):
            return
        rules = rules_of(spec, load)
        if not rules.overrides("draw"):
            return
        fresh = self._run.ticks <= _MOST_FRAMES_BEHIND
        self._projection = Projection(uid, spec, rules) if fresh else project(self._store, uid, spec, rules)
        while True:
            yield None
            yield from ticks(self._store, self._projection, self._run.length)

    def _layout(self) -> Group:
        width, height = self._console.size
        rows = printable(self._picture).splitlines()[: max(0, height - 4)]
        picture = Text("\n".join(row[:width] for row in rows), no_wrap=True)
        for pattern, style in _COLOURS.items() if self._projection else ():
            picture.highlight_regex(pattern, style)
        line = Table.grid(padding=(0, 1))
        shown_tick = self._run.ticks - self._ticks_behind()
        bar = ProgressBar(total=self._spec.max_ticks, completed=shown_tick, width=24)
        line.add_row(Text(printable(self._run.name), style="bold"), bar, Text(self._counts))
        return Group(picture, line) if rows else Group(line)
