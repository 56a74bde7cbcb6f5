"""Handles each line typed in the shell: a slash command, or a request for the assistant."""

import re
import shlex
from collections.abc import Callable, Container
from contextlib import suppress
from pathlib import Path
from typing import Any

import click

from bus.connection.location import Location
from contracts.errors import InvalidInput, alternatives
from hortus.console.output import print_table, say
from hortus.shell.assistant import Assistant
from hortus.shell.tools import checked_problem
from hortus.shell.transcript import problem_text

HELP = {
    "register": ("FILE", "register a file's functions, with no model"),
    "register_eval": ("FILE", "the same, led by the assistant"),
    "evaluators": ("", "list the evaluators"),
    "evaluate": ("NAME --x=1,2", "evaluate one"),
    "nlp": ("[max] OBJECTIVE [CONSTRAINT, ...] [--FLAG...]", "make a problem the current one"),
    "solve": ("[METHOD | FILE] [--FLAG...]", "solve the current problem, or a file's"),
    "sample": ("[FILE] --lhs N | --grid KEY=a,b | --points FILE.csv", "evaluate either at a design's points"),
    "optimize": ("[max] OBJECTIVE [CONSTRAINT, ...] [--FLAG...]", "/nlp, then /solve"),
    "runs": ("", "list the runs"),
    "table": ("RUN points|front", "print a solve's evaluations, or its front"),
    "resume": ("RUN", "go on with one"),
    "model": ("URI", "set the assistant's model, such as ollama://qwen3"),
    "help": ("", "show this"),
    "exit": ("", "leave, as Ctrl-D does"),
}
_NO_MODEL = """\
No model is set, so plain text is not understood. Slash commands do it all:
  /register evaluators.py
  /nlp rosenbrock_eval x0_eval >= 1.5
  /solve SLSQP
/help lists them. To set a model, type /model ollama://qwen3, or start with `hortus shell --model URI`."""
_SEARCH_KEYS = ("method", "budget", "noise", "batch", "tol")
_PROBLEM = re.compile(
    r"(?:(min|max)(?:imi[sz]e)?\s+)?([^\s,]+)[\s,]*(?:(?:with|subject to|s\.t\.)\s+)?(.*)", re.DOTALL
)


class Shell:
    """The shell's state. Most slash commands run the command of the same name in the click group `commands`."""

    def __init__(
        self, commands: click.Group, where: dict[str, str | None], ask: Callable[[str], str]
    ) -> None:
        self.location = Location(**where)
        self._commands, self._ask = commands, ask
        self._options = [f"--{name.replace('_', '-')}={value}" for name, value in where.items() if value]
        self._assistant: Assistant | None = None
        self._problem: dict[str, Any] | None = None
        self._assistant_knows_problem = True

    def enter(self, line: str) -> None:
        """Handles one line. Raises EOFError if the user wants to leave."""
        name, rest = re.fullmatch(r"\s*(\S*)\s*(.*?)\s*", line, re.DOTALL).groups()  # type: ignore[union-attr]
        if name in ("/exit", "/quit") or line.strip() in ("exit", "quit"):
            raise EOFError
        if not name.startswith("/"):
            if name:
                self._tell_assistant(line.strip())
            return
        name = name[1:]
        if name not in HELP:
            known = [f"/{each}" for each in HELP]
            raise InvalidInput(
                "unknown_command", f"There is no command /{name}. {alternatives(f'/{name}', known)}"
            )
        if not rest and HELP[name][0] and name != "solve":
            raise InvalidInput("usage", f"Use it so: /{name} {HELP[name][0]}")
        if own := getattr(self, f"_{name}", None):
            own(rest)
        else:
            self._run_command(name, _words(rest))

    def set_model(self, uri: str) -> None:
        assistant = Assistant(self.location, uri, self._ask)
        self.close()
        self._assistant, self._assistant_knows_problem = assistant, self._problem is None

    def close(self) -> None:
        if self._assistant:
            self._assistant.close()

    def _model(self, uri: str) -> None:
        self.set_model(uri)
        say("The model is set. Say what you want in plain words.")

    def _help(self, _: str) -> None:
        print_table(["command", "does"], ([f"/{name} {usage}", does] for name, (usage, does) in HELP.items()))

    def _register_eval(self, rest: str) -> None:
        if self._assistant is None:
            say("No model is set, so this is /register.")
            self._run_command("register", _words(rest))
        elif len(words := _words(rest)) == 1:
            self._tell_assistant(f'Register the evaluators in "{words[0]}"')
        else:
            raise InvalidInput("usage", "Name one file: /register_eval FILE")

    def _nlp(self, rest: str) -> None:
        from hortus.optimize.solve.flags import keys_of

        text, *flags = re.split(r"(?:^|\s)(?=--[a-z])", rest, maxsplit=1)
        options = self._commands.commands["solve"].make_context("/nlp", _words("".join(flags))).params
        if options["words"] or options["earlier"] or options["name"] or options["jobs"] != "1":
            raise InvalidInput(
                "usage", "/nlp takes only the flags that state a problem. Give the others to /solve."
            )
        keys = keys_of(options)
        if match := _PROBLEM.fullmatch(text.strip()):
            constraints = list(filter(None, map(str.strip, re.split(r"[,;]|\sand\s", match[3]))))
            keys |= {"objective": match[2], "constraints": [*constraints, *keys.get("constraints", ())]}
            keys["sense"] = match[1] or keys.get("sense")
        elif text.strip():
            raise InvalidInput("usage", "Use it so: /nlp rosenbrock_eval x0_eval >= 1.5")
        self._problem, self._assistant_knows_problem = checked_problem(keys, self.location), False
        say(problem_text(self._problem))

    def _optimize(self, rest: str) -> None:
        self._nlp(rest)
        self._solve("")

    def _solve(self, rest: str) -> None:
        words = _words(rest)
        if words[:1] == ["with"]:
            del words[0]
        if words and not (words[0].startswith(("-", "run=")) or Path(words[0]).suffix):
            words[0] = f"--method={words[0]}"
        self._run_on_problem("solve", words)

    def _sample(self, rest: str) -> None:
        self._run_on_problem("sample", _words(rest), but=_SEARCH_KEYS)

    def _run_on_problem(self, name: str, words: list[str], but: Container[str] = ()) -> None:
        """Runs a command on the problem that its words give, or else on the current one without the keys in `but`."""
        from hortus.optimize.solve.flags import flags_of

        if not any(word.startswith("--objective") or _is_problem_file(word) for word in words):
            if self._problem is None:
                raise InvalidInput(
                    "no_problem", "There is no problem yet. Make one: /nlp OBJECTIVE [CONSTRAINT, ...]"
                )
            words = [*flags_of({key: it for key, it in self._problem.items() if key not in but}), *words]
        self._run_command(name, words)

    def _tell_assistant(self, text: str) -> None:
        if self._assistant is None:
            say(_NO_MODEL)
            return
        if self._problem and not self._assistant_knows_problem:
            text += f"\n(I have set the current problem, which solve must be given. {problem_text(self._problem)})"
        if made := self._assistant.request(text):
            self._problem, self._assistant_knows_problem = made, True

    def _run_command(self, name: str, words: list[str]) -> None:
        self._commands.commands[name].main([*self._options, *words], f"/{name}", standalone_mode=False)


def _words(rest: str) -> list[str]:
    with suppress(OSError):  # The line may be too long for a file's name.
        if Path(rest).is_file():  # A path may have spaces.
            return [rest]
    try:
        return shlex.split(rest)
    except ValueError as error:
        raise InvalidInput("usage", f"That line cannot be read: {error}.") from None


def _is_problem_file(word: str) -> bool:
    return word.lower().endswith((".toml", ".json")) and not word.startswith("-")
