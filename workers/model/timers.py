"""A timer is a step whose record says when it ends."""

import time

from bus.commit_plan import Commit
from contracts.encoding import encode
from contracts.records import OK
from contracts.steps import Step
from workers.loop.reader import SWEEP_S
from workers.loop.task import StepTask
from workers.model.steps import Steps

# A parked turn is found only by a sweep, so it is woken this early, and waits out the rest on its worker.
_EARLY_S = SWEEP_S + 0.5
_SHORTEST_PARKING_S = 0.5


async def sleep(steps: Steps, seconds: float, *, is_skipped: bool) -> None:
    key = steps.key("sleep", repr(float(seconds)))
    # A length that comes from a clock or by chance differs after a restart, and is still the same timer.
    if not (record := steps.replayed(key)) and (
        earlier := await steps.left_over(lambda it: it.kind == "sleep")
    ):
        record = steps.replayed(earlier.key)
    new = Step(
        key=key, kind="sleep", input={"seconds": encode(seconds).decode()}, until=time.time() + seconds
    )
    about = record.step if record and record.step else new
    step = StepTask.of(steps.task, about)
    if record is None:
        await steps.record(step, Commit([step.attempt(OK, None)]))
    if is_skipped:
        return
    if (far_s := about.until - time.time() - _EARLY_S) > _SHORTEST_PARKING_S:
        with steps.dormant(step, until=steps.task.steps.clock() + far_s):
            await steps.wait(step, far_s)
    if (left_s := about.until - time.time()) > 0:
        with steps.busy(step):
            await steps.wait(step, left_s)
