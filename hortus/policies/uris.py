"""Resolves a policy URI, such as `fake://` or `ollama://qwen3`, to a policy."""

import inspect
from collections.abc import Callable
from pathlib import Path

from contracts.errors import InvalidInput, alternatives
from contracts.model import Person
from hortus.policies.fake import FakeModel
from hortus.policies.random import RandomModel
from hortus.policies.trained.model import TrainedModel
from workers.model.providers.options import bad_option
from workers.model.providers.uris import LANGUAGE_SCHEMES, bad_uri, parse_options, refuse_secrets


def resolve(uri: str) -> object:
    """Returns the policy that `uri` names: an instance, or a class that is built with no arguments."""
    refuse_secrets(uri)
    scheme, separator, rest = uri.partition("://")
    if not separator or scheme not in _SCHEMES:
        choices = alternatives(f"{scheme}://", (f"{known}://" for known in _SCHEMES))
        raise InvalidInput("unknown_policy", f"There is no policy {scheme + separator!r}. {choices}")
    return _SCHEMES[scheme](rest)


def _fake(rest: str) -> FakeModel:
    options = parse_options("fake", rest, known=("latency_ms", "jitter_ms"))
    return FakeModel((), **{name: _number(name, text) for name, text in options.items()})


def _random(rest: str) -> RandomModel:
    parse_options("random", rest, known=())
    return RandomModel()


def _human(rest: str) -> Person:
    parse_options("human", rest, known=())
    return Person()


def _python(rest: str) -> object:
    from workers.model.programs import is_program
    from workers.usercode.loader import import_file
    from workers.usercode.origins import where

    # The path is not URL-decoded, because %, + and # are ordinary characters in file names.
    file, _, name = rest.rpartition(":")
    if not file or not name.isidentifier():
        raise bad_uri(
            f"python://{rest} does not name a file and a class. Write python://path/to/file.py:Class."
        )
    path = _existing_file(file)
    try:
        module = import_file(path)
    except (Exception, SystemExit) as error:
        raise InvalidInput(
            "policy_import_failed", f"Importing {path} failed: {where(error)}. Correct it and try again."
        ) from error
    classes = ((key, value) for key, value in vars(module).items() if isinstance(value, type))
    policies = {key: cls for key, cls in classes if inspect.iscoroutinefunction(getattr(cls, "decide", None))}
    if is_program(named := vars(module).get(name)):
        return named
    raise InvalidInput(
        "policy_class_missing",
        f"{path} has no class {name} with `async def decide(self, observation)`, and no such function. "
        + (alternatives(name, policies) if policies else "Define one there."),
    )


_SCHEMES: dict[str, Callable[[str], object]] = {
    "fake": _fake,
    "file": lambda rest: TrainedModel(f"file://{rest}"),
    **LANGUAGE_SCHEMES,
    "human": _human,
    "python": _python,
    "random": _random,
    "run": lambda rest: TrainedModel(f"run://{rest}"),
    "wandb": lambda rest: TrainedModel(f"wandb://{rest}"),
}


def _number(name: str, text: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise bad_option(f"{name} cannot be {text!r}. Give a number, such as {name}=500.") from None


def _existing_file(file: str) -> Path:
    """Returns the file's path. No shell expands a leading ~ in a URI, so this does, unless that literal path exists."""
    path = Path(file).absolute()
    try:
        if not path.is_file() and file.startswith("~/"):
            path = Path(file).expanduser()
        if path.is_file():
            return path
        cause = "there is no such file"
    except OSError as error:
        cause = str(error.strerror).lower()
    raise InvalidInput(
        "policy_file_missing",
        f"The policy in {path} cannot be read: {cause}. Give a path from the working directory, "
        "or an absolute one, as in python:///home/me/policy.py:Class.",
    )
