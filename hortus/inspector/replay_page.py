"""Writes one self-contained HTML file that animates a run."""

import re
from base64 import b64encode
from hashlib import sha256
from html import escape
from importlib.resources import files
from pathlib import Path

import msgspec

from contracts.encoding import encode
from contracts.errors import InvalidInput
from contracts.log import LoggedEvent
from hortus.analysis.tables import policy_label
from hortus.files import write_whole
from hortus.inspector.pictures import picture_of, readings_of
from hortus.runs.driver import Report
from hortus.runs.handle import Handle
from workers.engine.projection import Projection
from workers.replay import ticks

_MOST_BYTES = 20_000_000
_EVENTS_PER_FRAME = 50
# The page can fetch nothing, so its modules become one, which needs no imports.
_MODULES = ("json.js", "format.js", "drawing.js", "replay.js")
_IMPORTS = re.compile(r"^import .*;\n", re.MULTILINE)


def require_writable(file: Path) -> None:
    if file.is_dir() or not file.parent.is_dir():
        raise InvalidInput("bad_value", f"Cannot use page={file}. Name a file in a folder that exists.")


def write_page(run: Handle, file: Path) -> Report:
    """Writes the page of all the ticks that have been played, and returns a report that says where it is."""
    if (header := run.header()).driver:
        raise InvalidInput(
            "bad_value",
            f"{run.name} is a {header.kind}. Only a run of agents, such as an episode, has a page.",
        )
    write_whole(file := file.absolute(), page_of(run).encode())
    so_far = "" if header.status == "finished" else " so far"
    text = f"{run.name}: {header.ticks:,} ticks, {header.decisions:,} decisions{so_far}\nOpen {file.as_uri()}"
    return Report({"page": str(file)}, text)


def page_of(run: Handle) -> str:
    reader = run.reader()
    spec = reader.spec
    with reader.user_errors("The run cannot be drawn."):
        frames = _frames(run, projection := reader.beginning())
        reader.checked(projection)
    facts = {
        "world": spec.world.name if spec.world else "none",
        "agents": f"{len(spec.agents):,}",
        "policy": ", ".join(map(policy_label, spec.policies)),
        "seed": str(spec.seed),
        "digest": run.header().digest[:12],
    }
    script = _IMPORTS.sub("", "".join(map(_static, _MODULES)))
    parts = {
        "title": escape(run.name),
        "style": _static("drawing.css") + _static("replay.css"),
        "script": script,
        "script_hash": b64encode(sha256(script.encode()).digest()).decode(),
        # `<` is escaped, so that no text in a run can close the script element.
        "data": encode({"facts": facts, "frames": frames}).decode().replace("<", "\\u003c"),
    }
    return re.sub(r"\{\{(\w+)\}\}", lambda slot: parts[slot[1]], _static("replay.html"))


def _frames(run: Handle, projection: Projection) -> list[msgspec.Raw]:
    """Returns frames for the first tick, the last, and as many evenly spaced ticks between as fit."""
    frames, stride, last_tick = [_frame(projection, [])], 1, run.header().ticks
    size = len(frames[0])
    for events in ticks(run.store, projection, run.header().length):
        tick = projection.runtime.tick
        if tick % stride == 0 or tick == last_tick:
            frames.append(_frame(projection, events))
            size += len(frames[-1])
        if size > _MOST_BYTES and len(frames) > 2 and tick != last_tick:
            frames, stride = frames[::2], 2 * stride
            size = sum(map(len, frames))
    return frames


def _frame(projection: Projection, events: list[LoggedEvent]) -> msgspec.Raw:
    shown = [(each.actor_id, each.kind, each.payload, each.request_id) for each in events[:_EVENTS_PER_FRAME]]
    frame = {
        "tick": projection.runtime.tick,
        "picture": picture_of(projection.world, projection.state),
        **readings_of(projection.world, projection.state)._asdict(),
        "events": shown,
        "omitted": len(events) - len(shown),
    }
    return msgspec.Raw(encode(frame))


def _static(name: str) -> str:
    return (files("hortus.inspector") / "static" / name).read_text(encoding="utf-8")
