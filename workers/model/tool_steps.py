"""A tool step: the turn sends a call to the executor under an id of its own, and waits for the result.

The executor treats it as any call to an outside tool, with its effect, its timeout and its approval.
"""

from collections.abc import Iterator
from typing import Any, Literal

from msgspec.structs import replace

from bus.commit_plan import Commit
from contracts import ids
from contracts.encoding import in_own_order, storable
from contracts.errors import HortusError, InternalBug, Rejected
from contracts.holds import Hold, hold_id
from contracts.messages import ToolCall
from contracts.records import DONE, OK, RETRY, Called, Returned, record_key
from contracts.steps import Step
from workers.loop.task import StepTask
from workers.model.steps import Steps
from workers.redaction import stored_text, without_secrets

# A call is sent again now and then, in case its queue was lost. The executor runs it only once.
_FIRST_RESEND_S, _LONGEST_RESEND_S = 4, 300


class ToolSteps:
    def __init__(self, steps: Steps) -> None:
        self._steps, self._task = steps, steps.task
        self._errors: dict[BaseException, Returned] = {}
        # What a person has said of earlier steps, by the code of the hold and the step's key.
        self._answers = {
            (each.code, each.step.key): each.verdict
            for each in self._task.attempts
            if each.step and each.verdict in (RETRY, DONE)
        }
        for code, key in self._answers:
            if code == "tool_step_failed":
                steps.replayed(key)

    async def call(self, name: str, arguments: dict[str, Any]) -> Any:
        """The tool's result. Raises `Rejected` if the call was refused or denied, or if it failed."""
        steps, canonical = self._steps, storable(arguments, f"The arguments of {name}", canonical=True)
        while ("tool_step_failed", key := steps.key("tool", name, canonical)) in self._answers:
            pass
        recorded = key if steps.replayed(key) else await self._same_call(name, arguments)
        step = StepTask.of(self._task, Step(key=recorded or key, kind="tool", name=name))
        step.awaited = ids.step_id(steps.turn.request_id, recorded or key)
        if not recorded:
            called = self._called(step.awaited, name, self._cleaned(name, in_own_order(arguments, canonical)))
            await steps.record(step, Commit([step.attempt(OK, None), called]))
        returned = await self._result(step, is_sent=not recorded)
        if returned.status == "ok":
            return returned.value
        self._errors[error := Rejected(str(returned.code), returned.detail)] = returned
        raise error

    def approvals(self) -> list[str]:
        """The calls that may still wait for approval, also from before a restart. They end with their turn."""
        records, tools = self._task.tool_records, self._task.run.spec.outside
        return [
            each.turn.request_id
            for each in records.values()
            if isinstance(each, Called)
            and record_key(Returned, each.turn.request_id) not in records
            and (tool := tools.get(each.call.action))
            and tool.terms.approval
        ]

    def unused_effects(self) -> list[str]:
        """The tools that may have taken effect before a restart, in calls that the policy has not made again."""
        names, waiting, tools = [], self.approvals(), self._task.run.spec.outside
        for step in (record.step for record in self._steps.unused.values()):
            if step and step.kind == "tool" and not self._verdict(step):
                call = ids.step_id(self._steps.turn.request_id, step.key)
                returned = self._task.tool_records.get(record_key(Returned, call))
                may_have_run = (
                    returned.status == "ok" if isinstance(returned, Returned) else call not in waiting
                )
                if may_have_run and not (step.name in tools and tools[step.name].terms.effect == "pure"):
                    names.append(step.name)
        return list(dict.fromkeys(names))

    def hold_for(self, error: BaseException) -> Hold | None:
        """The hold, if the policy ended with `error` because it did not catch the failure of a tool."""
        returned = next(
            (self._errors[cause] for cause in _causes(error, set()) if cause in self._errors), None
        )
        if returned is None:
            return None
        return self._hold(
            returned.turn.request_id,
            "dead_letter",
            Rejected(
                "tool_step_failed",
                f"The policy of {returned.turn.actor_id} did not catch the hortus.Rejected of its call to "
                f"{returned.call.action} ({returned.code}): {returned.detail}",
            ),
        )

    async def _same_call(self, name: str, arguments: dict[str, Any]) -> str | None:
        """The key of an earlier call that this one stands for. A clock in the arguments must not repeat a refund."""
        steps, terms = self._steps, self._task.run.spec.outside[name].terms

        def is_open(step: Step) -> bool:
            return step.kind == "tool" and step.name == name and self._verdict(step) != RETRY

        earlier = await steps.left_over(is_open) if terms.effect == "once" or terms.approval else None
        if earlier is None:
            return None
        if self._verdict(earlier) == DONE:
            steps.replayed(earlier.key)
            return earlier.key
        request_id = ids.step_id(steps.turn.request_id, earlier.key)
        called = self._task.tool_records[record_key(Called, request_id)]
        assert isinstance(called, Called)
        error = InternalBug(
            "tool_step_changed",
            f"After a restart, {steps.turn.actor_id} calls {name} with other arguments, so it might take effect "
            f"twice. Before: {called.call.arguments!r:.500}. Now: {arguments!r:.500}. Keep clocks and chance out of "
            "a turn's requests.",
        )
        return await steps.stop(Commit(holds=[self._hold(request_id, "in_doubt", error)]))

    def _cleaned(self, name: str, arguments: dict[str, Any]) -> dict[str, Any]:
        """The executor reads a call from the record, so what must not be stored does not reach the tool either."""
        cleaned: dict[str, Any] = without_secrets(arguments)
        if changed := [key for key, value in cleaned.items() if value != arguments.get(key)]:
            self._steps.warn(
                f"redacted {name}",
                f"{name} got [redacted] in place of what looks like a key or a password in its argument "
                f"{changed[0]}. Calls are stored, so let the tool read secrets from the environment.",
            )
        return cleaned

    def _verdict(self, step: Step) -> str | None:
        return self._answers.get(("tool_step_changed", step.key))

    async def _result(self, step: StepTask, *, is_sent: bool) -> Returned:
        steps, records, patience_s = self._steps, self._task.tool_records, _FIRST_RESEND_S
        if not (is_sent or record_key(Returned, step.awaited) in records):
            with steps.busy(step):
                await steps.wait(step, 0)  # This finds the call's hold, if it has one.
        while not isinstance(returned := records.get(record_key(Returned, step.awaited)), Returned):
            # A call that waits for approval is not sent again, or its hold might come back after its turn.
            if not (is_sent or (step.hold and step.hold.kind == "approval")):
                await steps.record(step, Commit(repeats=[records[record_key(Called, step.awaited)]]))
            with steps.dormant(step, awaited=step.awaited) if step.hold else steps.busy(step):
                await steps.wait(step, patience_s)
            if not (is_sent := self._task.steps.clock() < step.start_at):
                patience_s = min(2 * patience_s, _LONGEST_RESEND_S)
        return returned

    def _called(self, request_id: str, name: str, arguments: dict[str, Any]) -> Called:
        turn = replace(self._steps.turn, request_id=request_id, roster=0)
        call = ToolCall(
            request_id=request_id,
            actor_id=turn.actor_id,
            tick=turn.tick,
            world_revision=turn.world_revision,
            action=name,
            arguments=arguments,
        )
        return Called(turn=turn, call=call, route="outside")

    def _hold(self, request_id: str, kind: Literal["dead_letter", "in_doubt"], error: HortusError) -> Hold:
        return Hold(
            id=hold_id(self._task.run.uid, f"{error.code} {request_id}"),
            kind=kind,
            error_class=error.error_class,
            code=error.code,
            message=stored_text(error.message),
            request_id=request_id,
        )


def _causes(error: BaseException | None, seen: set[int]) -> Iterator[BaseException]:
    """Frameworks wrap a tool's error in their own, or in a group."""
    if error is not None and id(error) not in seen:
        seen.add(id(error))
        yield error
        for inner in (error.__cause__, *getattr(error, "exceptions", ())):
            yield from _causes(inner, seen)
