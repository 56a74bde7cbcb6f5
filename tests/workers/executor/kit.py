"""Small runs in the test kit, whose agents do what a test says."""

import hortus


def call(action, **arguments):
    return hortus.Decision(action=action, arguments=arguments)


def agent(name, tools, *script, **options):
    return hortus.Agent(name, policy=hortus.FakeModel(script=script), tools=tools, **options)


def play(*agents, ticks=1, mode="lockstep", world=None, **options):
    spec = hortus.RunSpec(world=world, agents=agents, mode=mode, max_ticks=ticks)
    return hortus.testing.run(spec, check=False, **options)


def play_one(tool, name=None, /, **arguments):
    return play(agent("ann", [tool], call(name or tool.schema.name, **arguments)))


def traces(run):
    return [run.trace(event.request_id) for event in run.events() if event.actor_id != "world"]


def results(run):
    """Each agent's latest."""
    return {trace.tool_result.actor_id: trace.tool_result for trace in traces(run)}


def result(run):
    assert run.status == "finished", run.waiting
    (only,) = results(run).values()
    return only


def attempts(run, request_id):
    return [attempt.code or attempt.outcome for attempt in run.trace(request_id).tool_attempts]
