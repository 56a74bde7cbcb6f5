"""Playing one turn of a policy that takes a `Turn`, and what the user should know of how it went."""

from msgspec import UNSET

from bus.commit_plan import Commit
from contracts.errors import InvalidInput
from contracts.messages import Decision, Observation
from contracts.records import Decided
from workers.model.outside import Outside
from workers.model.programs import Program
from workers.model.questions import InvalidReplies
from workers.model.steps import Steps
from workers.model.turn import SyncTurn, Turn
from workers.model.turn_core import TurnCore, current


async def play(
    steps: Steps, outside: Outside, policy: object, program: Program, observation: Observation
) -> Commit:
    current.set(core := TurnCore(steps, outside, policy, program.home))
    turn = Turn(core) if program.turn_class == "Turn" else SyncTurn(core)
    decision: Decision | None = None
    try:
        decision = await steps.run(program.decide(observation, turn))
    except BaseException as error:
        # Frameworks turn the error that stops a turn into errors of their own, or swallow it.
        if not steps.stopped and (hold := core.tools.hold_for(error)):
            return steps.finished(Commit(holds=[hold]))
        if not steps.stopped and not _is_about_replies(error):
            raise
    if steps.stopped:
        return steps.finished(steps.stopped)
    try:
        kept = core.kept() if decision else None
    except InvalidInput as error:
        raise InvalidInput(error.code, f"{program.place}: {error}") from None
    _warn_of_unused(steps, program)
    _warn_of_unused_effects(core, program)
    _warn_if_nothing_was_counted(core, program)
    decided = Decided(
        turn=steps.turn, decision=decision, kept=kept or UNSET, unused=tuple(steps.unused) or UNSET
    )
    return steps.finished(Commit([decided], released=core.tools.approvals()))


def _is_about_replies(error: BaseException) -> bool:
    """A TaskGroup wraps the errors of steps that run side by side."""
    if isinstance(error, BaseExceptionGroup):
        return all(map(_is_about_replies, error.exceptions))
    return isinstance(error, InvalidReplies)


def _warn_of_unused(steps: Steps, program: Program) -> None:
    if paid := [record.exchange for record in steps.unused.values() if record.exchange]:
        tokens, usd = sum(it.tokens_in + it.tokens_out for it in paid), sum(it.cost_usd for it in paid)
        steps.warn(
            "paid twice",
            f"After a restart, {program.name} made other requests than before, so some calls were paid for twice. "
            f"In one turn of {steps.turn.actor_id}, {len(paid):,} went unused ({tokens:,} tokens, ${usd:.4g}). See: "
            f"hortus trace {steps.turn.request_id}. The table `steps` has them all. Keep clocks, shuffles and random "
            "ids out of prompts, or draw them from observation.seed.",
        )


def _warn_of_unused_effects(core: TurnCore, program: Program) -> None:
    if core.steps.unused and (names := core.tools.unused_effects()):
        core.steps.warn(
            "unused effects",
            f"After a restart, {program.name} did not call {', '.join(names)} as it had before. The earlier call's "
            f"effect stands, and a call with other arguments has one of its own. See: hortus trace "
            f"{core.steps.turn.request_id}. Keep clocks and chance out of a turn's requests.",
        )


def _warn_if_nothing_was_counted(core: TurnCore, program: Program) -> None:
    run = core.steps.task.run.header
    has_budget = run.limits.usd is not None or run.limits.tokens is not None
    if (
        (has_budget or core.has_given_client)
        and not run.tokens
        and not any(it.exchange for it in core.steps.task.attempts)
    ):
        core.steps.warn(
            f"uncounted {program.name}",
            f"{program.name} sent no request to a model through its Turn. If it calls one in another way, those "
            "calls are not recorded, counted or limited. Give its SDK turn.http_client(), or turn.sync_http_client() "
            "for calls that block.",
        )
