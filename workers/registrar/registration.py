"""Adds confirmed evaluators to the Foundry."""

from collections.abc import Iterator
from datetime import UTC, datetime

from msgspec.structs import replace

from bus import foundry
from bus.connection.store import Store
from bus.foundry import Foundry
from contracts.errors import InvalidInput
from contracts.evaluators import Evaluator, Register
from workers.registrar.suggestions import with_free_ids


def register(store: Store, request_id: str, asked: Register) -> list[Evaluator]:
    """Registers the evaluators and returns them as stored. An unchanged evaluator gets no new version."""
    if {each.source_hash for each in asked.evaluators} - {foundry.source_hash(asked.source)}:
        raise InvalidInput(
            "invalid_arguments", "The evaluators are not those of this source. Inspect it again."
        )
    while True:
        seen = foundry.read(store)
        # If the request's events are in the log, it is done. If another request came first, `append` does nothing.
        is_done = any(request_id == earlier for earlier, _ in seen.history)
        if is_done or not (news := list(_new_versions(asked, seen))):
            break
        foundry.append(store, seen.position, request_id, asked.source, news)
    latest = {each.origin: each for _, each in seen.history}
    latest |= {each.origin: each for earlier, each in seen.history if earlier == request_id}
    return [latest[each.origin] for each in asked.evaluators]


def _new_versions(asked: Register, seen: Foundry) -> Iterator[Evaluator]:
    current = {each.origin: each for each in seen.current()}
    versions = {each.evaluator_id: each.version for _, each in seen.history}
    kept = [each for each in current.values() if each.evaluator_id not in asked.chosen_ids]
    now = datetime.now(UTC).isoformat(timespec="seconds")
    chosen = [each for each in asked.evaluators if each.evaluator_id in asked.chosen_ids]
    for each in with_free_ids(asked.evaluators, [*kept, *chosen]):
        old = current.get(each.origin)
        if old is None or old != replace(each, version=old.version, registered_at=old.registered_at):
            yield replace(each, version=versions.get(each.evaluator_id, 0) + 1, registered_at=now)
