"""The methods `ask` and `label`, which a `Run` and a `Study` share. They are public."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any, TypedDict, Unpack

from contracts.spec import CacheMode, Limits
from hortus.console.progress import watching
from hortus.runs.handle import Handle
from hortus.runs.options import ResumeOptions
from workers.usercode import loader


class InquiryOptions(TypedDict, total=False):
    limits: Limits | None
    cache: CacheMode | None
    workers: int
    pool: str | None
    progress: bool


class Inquiring:
    _handle: Handle
    _cache: CacheMode | None = None

    def ask(
        self,
        question: str,
        schema: Any = None,
        at_tick: int | None = None,
        agents: Iterable[str] | None = None,
        model: str | None = None,
        **options: Unpack[InquiryOptions],
    ) -> list[dict[str, Any]]:
        """Interview the agents. Each row has `actor_id`, `tick`, and `answer` or the fields of the `schema`.

        at_tick: each agent answers as it was after its latest turn up to this tick. By default, after its last.
        model: a URI. By default, each agent's own model answers.
        limits, cache: the interview's own. By default they are like those of the run or the study.
        """
        from hortus.studies import inquiries

        with self._serving(**options) as serving:
            return inquiries.ask(self._handle, question, schema, model, serving, at_tick, agents)

    def label(
        self, kind: str, question: str, schema: Any = None, *, model: str, **options: Unpack[InquiryOptions]
    ) -> list[dict[str, Any]]:
        """Have a model answer a question about each event of that kind. The rows and options are as for `ask`."""
        from hortus.studies import inquiries

        with self._serving(**options) as serving:
            return inquiries.label(self._handle, kind, question, schema, model, serving)

    @contextmanager
    def _serving(
        self,
        *,
        limits: Limits | None = None,
        cache: CacheMode | None = None,
        workers: int = 1,
        pool: str | None = None,
        progress: bool = True,
    ) -> Iterator[ResumeOptions]:
        loader.stop_if_importing()
        cache = self._cache if cache is None else cache
        with watching(self._handle.load, shown=progress) as watcher:
            yield ResumeOptions(workers, pool, kind="sim", limits=limits, cache=cache, watcher=watcher)
