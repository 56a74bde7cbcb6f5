"""What a handler knows of the run that it serves. All of it is cached from the store."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any, TypeVar

from bus import inputs
from bus.connection.store import Store
from bus.storage import evidence
from bus.storage.headers import Header
from bus.storage.specs import read_spec_with_code
from contracts.log import Page
from contracts.records import Answered, Input, Observed, Record, record_key
from contracts.stored_spec import CodeRef, StoredSpec
from workers.engine.projection import Diverged, Projection
from workers.engine.rules import Rules
from workers.redaction import declare_secret
from workers.replay import fold, project, reach, rules_of
from workers.usercode.isolation import load_warnings
from workers.usercode.loader import Loader

Asked = TypeVar("Asked", bound=Record)


class ServedRun:
    """One generation of one run. The loop keeps `header` fresh."""

    def __init__(self, store: Store, header: Header, load: Loader) -> None:
        self.uid = header.uid
        self.header = header
        self.looked_damaged = False
        self.store = store
        self.cache: dict[Any, Any] = {}  # For whatever a handler works out once for the run.
        self._load = load
        self._projection: Projection | None = None
        self._has_loaded = False
        self._loaded: dict[int, Any] = {}

    @cached_property
    def spec(self) -> StoredSpec:
        spec = read_spec_with_code(self.store, self.header)
        for policy in spec.policies:  # Every role must know, since a tool may return the key too.
            if isinstance(policy.config, dict) and isinstance(name := policy.config.get("api_key_env"), str):
                declare_secret(name)
        return spec

    @cached_property
    def rules(self) -> Rules:
        rules = rules_of(self.spec, self._load)
        self._has_loaded = True
        return rules

    def projection(self, at_hand: Iterable[Page] = ()) -> Projection:
        """The projection at the header's position. The pages `at_hand` need not be read from the store."""
        if self._projection:
            with suppress(Diverged):
                for page in at_hand:
                    if page.start == self._projection.position:
                        fold(self._projection, [page])
                return reach(self.store, self._projection, self.header.position)
        self._projection = project(self.store, self.uid, self.spec, self.rules)
        return self._projection

    def drop_projection(self) -> None:
        self._projection = None

    def inputs(self, *, after: int) -> Iterator[Input]:
        return inputs.read(self.store, self.uid, after=after, until=self.header.inputs)

    def unanswered(self, calls: Sequence[Asked]) -> list[Asked]:
        """Those of the calls that the log does not have, each once."""
        by_answer = {record_key(Answered, call.turn.request_id): call for call in calls}
        answered = evidence.find(self.store, self.uid, by_answer)
        return [call for key, call in by_answer.items() if key not in answered]

    def begun(self, request_ids: Iterable[str]) -> list[Record]:
        """The Observations of those of the turns that have one already. A sealed turn is over, and is left out."""
        wanted = (record_key(Observed, each) for each in request_ids)
        return list(evidence.find(self.store, self.uid, wanted, or_sealed=False).values())

    def loaded(self, code: CodeRef) -> Any:
        """The object that `code`, a part of this run's spec, refers to. It is built only once."""
        if id(code) not in self._loaded:
            self._loaded[id(code)] = self._load(self.spec, code)
            self._has_loaded = True
        return self._loaded[id(code)]

    def new_warnings(self) -> dict[str, str]:
        """What was found while loading code since the last commit, by topic."""
        has_loaded, self._has_loaded = self._has_loaded, False
        return load_warnings(self.spec) if has_loaded else {}
