"""A small world for policies that take turns, and ways to play it in this process."""

import warnings

from msgspec import Struct

import hortus

MODEL = "openai://scripted?input_cost_per_token=0.001&output_cost_per_token=0.005"


class Harvest(hortus.Action):
    """Take fish from the lake."""

    tons: int


class Harvested(hortus.Event):
    tons: int


class Stock(Struct):
    fish: int = 100


class Lake(hortus.World[Stock]):
    actions, events = (Harvest,), (Harvested,)

    def initial(self, context):
        return Stock()

    def observe(self, state, actor_id):
        return {"fish": state.fish}

    def act(self, state, action, context):
        if action.tons > state.fish:
            raise hortus.Rejected("too_much", "The lake has less than that.")
        return [Harvested(action.tons)]

    def evolve(self, state, event, actor_id):
        state.fish -= event.tons
        return state


class Catch(Struct):
    tons: int


def harvest(tons=1, reason=""):
    return hortus.Decision(action="harvest", arguments={"tons": tons}, reason=reason)


def lake(policy, *, agents=1, ticks=1, mode="lockstep", **traits):
    cast = [hortus.Agent(f"a{seat}", policy=policy, **traits) for seat in range(agents)]
    return hortus.RunSpec(world=Lake(), agents=cast, max_ticks=ticks, mode=mode)


def play(policy, answers=None, *, limits=None, deliveries=1, **options):
    """Tests read holds and warnings from the run itself."""
    with warnings.catch_warnings(action="ignore"):
        return hortus.testing.run(
            lake(policy, **options), answers=answers, limits=limits, deliveries=deliveries
        )


def resumed(run, **options):
    with warnings.catch_warnings(action="ignore"):
        return run.resume(progress=False, **options)


def steps(run, *columns):
    rows = [tuple(row[name] for name in columns) for row in run.table("steps")]
    return rows if len(columns) > 1 else [value for (value,) in rows]


def reasons(run):
    return [row["reason"] for row in run.table("decisions")]


def only_hold(run):
    assert run.status == "paused"
    (hold,) = run.waiting
    return hold


class Heard(list):
    """As `answers`, it keeps the requests and replies with how many there have been."""

    def reply(self, request):
        self.append(request)
        return f"reply {len(self)}"
