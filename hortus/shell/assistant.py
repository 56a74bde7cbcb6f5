"""The shell's assistant: one agent that wakes on messages. Its workers last as long as the conversation."""

from collections.abc import Callable
from contextlib import ExitStack, suppress
from typing import Any

import msgspec
from msgspec.structs import replace

from bus import runs
from bus.commit import commit
from bus.commit_plan import Commit
from bus.connection.location import Location
from bus.connection.store import Store
from bus.storage import catalogue
from bus.storage.headers import Header
from contracts import ids
from contracts.errors import HortusError, InvalidInput, Rejected
from contracts.routes import WORLD_ROLES
from contracts.spec import Agent, Limits, RunSpec
from hortus.console.output import print_error, say
from hortus.optimize import foundry
from hortus.runs.handle import Handle, made_up_name
from hortus.runs.inputs import inject_action, send_message
from hortus.runs.options import ResumeOptions
from hortus.runs.resume import resume_run
from hortus.runs.server import Server
from hortus.runs.summary import Waiting
from hortus.shell import tools
from hortus.shell.transcript import Transcript
from hortus.spec.pin import pin
from workers.engine.builtin_actions import MAX_TEXT_CHARS, Remember

AGENT = "assistant"
MOST_TURNS = 12
_MOST_CHARS = MAX_TEXT_CHARS - 100

_INSTRUCTIONS = """\
You help an engineer to register Python functions as evaluators and to solve optimisation problems with them.
Your newest memory is the user's current request. Your recent events show which of its steps are done.
To register a file: read_file, then register_evaluators once. To create a problem: create_nlp.
To solve or optimise: solve. To evaluate a design of points: sample.
The user sees each tool's result, so never repeat or invent numbers.
When the request is done, or was refused, use send_message to "outside" with one short sentence."""


class _TooManyTurns(Exception):
    """The model has used MOST_TURNS turns on one request."""


class _Limited(Transcript):
    def update(self, store: Store, run: Header) -> None:
        super().update(store, run)
        if self.turns >= MOST_TURNS and not run.is_asleep:
            raise _TooManyTurns


class Assistant:
    """A conversation with the model. `ask` reads the user's answers. Nothing starts before the first request."""

    def __init__(self, location: Location, model: str, ask: Callable[[str], str]) -> None:
        agent = Agent(AGENT, model, _INSTRUCTIONS, tools.TOOLS, wake="message", memory=3, history=12)
        self._spec = pin(RunSpec(agents=[agent]), Limits()).spec
        self._location, self._ask = location, ask
        self._workers = ExitStack()
        self._run: Handle | None = None
        self._said: list[str] = []

    def request(self, text: str) -> dict[str, Any] | None:
        """Runs the agent until it has answered. Returns the problem that it created, if any."""
        if len(text) > _MOST_CHARS:
            raise InvalidInput(
                "too_long", f"A request has at most {_MOST_CHARS:,} characters. Name a file instead."
            )
        run = self._run or self._begin()
        self._said.append(text)
        self._transcript.heard(text)
        self._transcript.problem = None
        # An agent sees a message for only one turn, so the request is also stored as a memory.
        inject_action(run, Remember(f"The user's request number {len(self._said)}: {text}"), actor_id=AGENT)
        send_message(run, AGENT, text)
        try:
            self._work(run)
        except _TooManyTurns:
            self.close(abruptly=True)
            say(
                f"The model took {MOST_TURNS} turns without finishing, and was stopped. /help has commands for this."
            )
        except BaseException:
            self.close(abruptly=True)
            raise
        return self._transcript.problem

    def close(self, *, abruptly: bool = False) -> None:
        """Ends the conversation. The next request begins a new one."""
        run, self._run = self._run, None
        with self._workers, suppress(HortusError):
            if run and abruptly:
                run.cancel()
                self._pause_solves(run)
            elif run:
                commit(run.store, run.uid, Commit(ends_as="finished"))

    def _begin(self) -> Handle:
        self._server = Server(self._location)
        self._transcript, self._said = _Limited(), []
        self._pool = self._workers.enter_context(self._server.lasting_pool([*WORLD_ROLES, "registrar"]))
        header = runs.create(self._server.store, made_up_name("shell"), self._spec, Limits())
        self._run = Handle(self._server, header.uid)
        return self._run

    def _work(self, run: Handle) -> None:
        while True:
            resume_run(run, ResumeOptions(pool=self._pool, watcher=self._transcript))
            holds = run.summary().waiting
            if not holds:
                break
            if holds[0].kind != "approval":
                raise InvalidInput(holds[0].code, holds[0].message)
            self._confirm(run, holds[0])
        if not self._transcript.has_answered:
            say("The model gave no answer. /help has commands that need none.")

    def _confirm(self, run: Handle, hold: Waiting) -> None:
        try:
            confirmed = self._confirmed(hold.arguments or {})
        except (InvalidInput, Rejected) as error:
            print_error(error)
            confirmed = None
        if confirmed and confirmed.chosen:
            run.answer(hold.id, "approved", msgspec.json.encode(confirmed).decode())
        else:
            say("Nothing was registered.")
            self._transcript.has_answered = True
            run.answer(hold.id, "denied")

    def _confirmed(self, arguments: dict[str, Any]) -> tools.Confirmed | None:
        path = arguments["file_path"]
        file = tools.permitted_file(path, self._said)
        # Inspecting a file runs it, so the user must agree first unless they named the file themselves.
        question = f"Run {file} to find its functions? (yes/no) "
        if not tools.is_named(path, self._said) and not self._agrees(question):
            return None
        say("Each function is called a few times, in a scratch directory, to learn its dimension.", err=True)
        options = ResumeOptions(pool=self._pool, watcher=self._transcript)
        with foundry.registrar(self._server, options) as registrar:
            inspection = registrar.inspect(file)
        suggestions = msgspec.convert(arguments["functions"], list[tools.Suggestion])
        candidates = tools.proposed(inspection, suggestions) or inspection.candidates
        registered = foundry.evaluators(self._server.store)
        shown = replace(inspection, candidates=tuple(candidates))
        chosen = foundry.Dialogue(self._ask, say).choose(shown, registered)
        # A suggested id that is already taken gets changed. Only an id that the user typed replaces an evaluator.
        return tools.Confirmed(shown, chosen)

    def _agrees(self, question: str) -> bool:
        with suppress(EOFError):
            return self._ask(question).strip().lower() in ("y", "yes")
        return False

    def _pause_solves(self, run: Handle) -> None:
        request_id = ids.turn_id(run.uid, seat=0, turn=run.header().decisions)
        if uid := catalogue.find(run.store, name := tools.solve_name(request_id)):
            runs.stop(run.store, uid, "paused", "requested")
            say(f"Go on with that solve with: /resume {name}")
