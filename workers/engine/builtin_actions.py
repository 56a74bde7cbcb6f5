"""The actions that every world has, and the empty world of a run that has none."""

from typing import Annotated, Any

from msgspec import Meta

from contracts.ids import EVERYONE
from contracts.world import Action, Context, World

MAX_TEXT_CHARS = 10_000

Text = Annotated[str, Meta(min_length=1, max_length=MAX_TEXT_CHARS)]


class SendMessage(Action, kw_only=True):
    """Say something to one agent (its id), to every agent ("all") or to a person ("outside")."""

    to: str = EVERYONE
    text: Text


class Remember(Action):
    """Keep a note. It is shown to you again when it seems relevant."""

    text: Text


class Wait(Action):
    """Do nothing this turn."""


BUILT_IN_ACTIONS: tuple[type[Action], ...] = (SendMessage, Remember, Wait)


class EmptyWorld(World[None]):
    def initial(self, context: Context) -> None:
        return None

    def observe(self, state: None, actor_id: str) -> Any:
        return {}
