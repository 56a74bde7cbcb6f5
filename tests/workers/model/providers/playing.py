"""Small runs in the garden, in this process."""

import asyncio
import warnings

import pytest

import hortus
from contracts.errors import HortusError
from hortus.policies import resolve
from hortus.worlds.garden import Garden

PRICES = {"input_cost_per_token": 0.001, "output_cost_per_token": 0.005}
CALL_TOKENS, CALL_USD = 120, 0.2  # Of a scripted reply, at those prices.


def garden(uri, *, agents=1, ticks=1, seed=0, **traits):
    cast = [hortus.Agent(f"a{seat}", policy=uri, **traits) for seat in range(agents)]
    return hortus.RunSpec(world=Garden(), agents=cast, max_ticks=ticks, seed=seed)


def play(uri, *, limits=None, **options):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # That the run is held, which each test checks for itself.
        return hortus.testing.run(garden(uri, **options), limits=limits, check=False)


def first_trace(run):
    return run.trace(next(run.table("decisions"))["request_id"])


def only_hold(run):
    assert run.status == "paused"
    (hold,) = run.waiting
    return hold


def error_of(uri):
    with pytest.raises(HortusError) as raised:
        asyncio.run(resolve(uri).complete([{"role": "user", "content": "Hello"}], schema={}, seed=0))
    return raised.value
