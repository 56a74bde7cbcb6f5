"""Which handler serves which queue. A process imports only its own role."""

from contracts.envelopes import Called, Close, Decided, Observed, Queue, Returned, Wake
from workers.loop.duties import Duty


def duties(role: str) -> dict[Queue, Duty]:
    if role == "agent":
        from workers import agent

        return {"agent": Duty(agent.handle, (Wake, Decided))}
    if role == "model":
        from workers import model

        return {"model": Duty(model.decide, (Observed,), model.timeout_s)}
    if role == "registrar":
        from workers import registrar

        return {"registrar": Duty(registrar.answer, (Called,), registrar.timeout_s)}
    from workers.executor import tools, world

    return {
        "executor": Duty(world.handle, (Called, Returned, Close)),
        "tools": Duty(tools.call_tool, (Called,), tools.timeout_s),
    }
