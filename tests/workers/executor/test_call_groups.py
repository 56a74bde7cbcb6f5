"""Quick calls that arrive together."""

import asyncio
import threading
from functools import partial

from workers.executor.call_groups import CallGroups


def test_calls_are_made_in_turn_and_one_that_hangs_does_not_hold_back_an_earlier_result():
    gate, begun = threading.Event(), []

    def call(name):
        begun.append(name)
        if name == "stuck":
            gate.wait(60)
            raise ValueError(name)
        return name

    async def group():
        groups = CallGroups()
        first, stuck, last = (
            asyncio.create_task(groups.call(partial(call, name))) for name in ("first", "stuck", "last")
        )
        assert await first == "first"
        assert "last" not in begun
        gate.set()
        return await asyncio.gather(stuck, last, return_exceptions=True)

    failure, result = asyncio.run(group())
    assert (type(failure), result, begun) == (ValueError, "last", ["first", "stuck", "last"])
