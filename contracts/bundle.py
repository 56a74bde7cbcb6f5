"""A bundle is the user's code as a run stores it: the source of each module, and the variables that it reads."""

from hashlib import sha256

from contracts.encoding import Strict, encode

MAX_SOURCE_BYTES = 8 << 20
MAX_VALUE_BYTES = 16 << 20
NOTEBOOK = "<notebook>"


class Step(Strict, frozen=True, omit_defaults=True):
    """One of a script's or a notebook's statements that a worker needs.

    statement: its key, from `workers/usercode/statements.py`. It is empty if the step only `restores` variables.
    """

    statement: str = ""
    restores: tuple[str, ...] = ()


class StoredModule(Strict, frozen=True, kw_only=True, omit_defaults=True):
    """One module. It runs from top to bottom, unless it is the script or the notebook that started the run.

    file: where it was. For code with no file it is `NOTEBOOK`.
    source: None if it could not be stored, and must be read from `file`.
    set_up: for a script or a notebook, how many of its top-level statements run before its `steps`.
    functions: the keys of the functions that variables hold by value.
    """

    file: str
    sha256: str
    source: bytes | None
    set_up: int | None = None
    steps: tuple[Step, ...] = ()
    functions: tuple[str, ...] = ()

    @property
    def has_file(self) -> bool:
        return self.file != NOTEBOOK


class Variable(Strict, frozen=True, omit_defaults=True):
    """A global that the user's definitions read, or an attribute of one of their classes, as in `Shop.rate`.

    module: empty for an object that several variables share, and that has no name of its own.
    value: None if it could not be carried. Then its module must make it again, and the fingerprint checks that.
    fingerprint: empty for a value that cannot be compared.
    must_match: whether a difference stops the run. Otherwise it gives a warning.
    shares: the modules and names of the variables whose objects are inside its value.
    sharing: a fingerprint of those together with the value, which tells the objects from copies of them.
    """

    module: str
    name: str
    fingerprint: str
    value: bytes | None = None
    must_match: bool = False
    is_definition: bool = False
    shares: tuple[tuple[str, str], ...] = ()
    sharing: str = ""


class Bundle(Strict, frozen=True, kw_only=True, omit_defaults=True):
    """`objects` has those of the spec's policies, tools and prompts that no import path leads to.

    python: the version that took the fingerprints. Those of functions differ on another.
    packages: the version of each installed package that the modules import.
    argv: the caller's command line, without its keys, if workers must run a statement that reads it.
    """

    modules: dict[str, StoredModule]
    variables: tuple[Variable, ...]
    objects: tuple[bytes, ...]
    python: str
    packages: dict[str, str]
    argv: tuple[str, ...] = ()

    def text(self) -> str:
        return encode(self).decode()

    def key(self) -> str:
        return sha256(encode(self)).hexdigest()[:32]
