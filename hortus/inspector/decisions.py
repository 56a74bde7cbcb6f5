"""What a decision's page shows beyond its trace: its policy, its neighbours, and a request that got no reply."""

from typing import Any

from msgspec.structs import asdict, replace

from bus.storage.specs import read_spec
from contracts.messages import Observation
from contracts.model import Chat
from contracts.stored_spec import StoredSpec
from hortus.analysis.steps import TurnStep
from hortus.analysis.tables import policy_label
from hortus.analysis.trace import Trace, trace
from hortus.inspector import turns
from hortus.inspector.run_cache import RunCache
from hortus.inspector.world_thread import WorldUnavailable
from hortus.runs.handle import Handle
from workers.model.prompts import REMINDER, correction, opening
from workers.model.providers.model import ChatModel
from workers.redaction import redacted


def described(cache: RunCache, run: Handle, any_id: str) -> dict[str, Any]:
    store, header = run.store, run.header()
    found = trace(store, header, any_id)
    more: dict[str, Any] = {"is_driven": bool(header.driver)}
    if (seen := found.observation) and (record := turns.observed(store, header, found.request_id)):
        spec = read_spec(store, run.uid, record.generation)
        policy = spec.policies[spec.profile(seen.actor_id).policy]
        more |= turns.neighbours(store, header, seat=list(spec.agents).index(seen.actor_id), turn=seen.turn)
        (messages,) = turns.received(store, header, [seen.messages])
        more |= {
            "policy": policy_label(policy),
            "messages": messages,
            "agent_page": seen.turn // turns.PAGE_SIZE,
        }
        # The attempts of the built-in policy are those of its steps.
        if policy.refers_to(ChatModel) or any(attempt.reply is not None for attempt in found.attempts):
            spec = cache.timeline(store, replace(header, generation=record.generation)).spec
            more |= {"attempts": [], "unanswered": _unanswered(cache, run, spec, found, seen)}
    return asdict(found) | more


def _unanswered(
    cache: RunCache, run: Handle, spec: StoredSpec, found: Trace, seen: Observation
) -> TurnStep | None:
    """The built-in policy records a prompt together with its reply. Where none came, the prompt is made again."""
    replied = [attempt for attempt in found.attempts if attempt.reply is not None]
    failures = [it for it in found.attempts if not replied or it.number > replied[-1].number]
    if not failures or failures[-1].outcome == "ok":
        return None
    chat: Chat | str
    if replied:
        last = replied[-1]
        chat = [*(last.prompt or ()), *correction(last.reply or "", f"{last.detail}\n{REMINDER}")]
    else:
        try:
            chat = cache.world_thread.do(
                lambda: _opening(cache, spec, seen), timeout_s=run.header().limits.world_timeout_s
            )
        except WorldUnavailable as error:
            chat = f"The prompt cannot be made again. {error}"
    return TurnStep(
        name="decide",
        kind="ask",
        model=policy_label(spec.policies[spec.profile(seen.actor_id).policy]),
        input=chat,
        outcome=failures[-1].outcome,
        code=failures[-1].code,
        detail=failures[-1].detail,
        attempts=failures,
        duration_ms=sum(attempt.duration_ms for attempt in failures),
    )


def _opening(cache: RunCache, spec: StoredSpec, seen: Observation) -> Chat:
    prompt = spec.profile(seen.actor_id).prompt
    chat = opening(seen, cache.load(spec, prompt) if prompt else None)
    return [{**message, "content": redacted(message["content"])} for message in chat]
