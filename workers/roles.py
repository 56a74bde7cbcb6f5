"""Which handler serves which queue. A process imports only its own role."""

from contracts.records import Queue
from workers.loop.task import Handler


def handlers(role: str) -> dict[Queue, Handler]:
    if role == "agent":
        from workers.agent.handler import handle

        return {"agent": Handler(handle)}
    if role == "model":
        from workers.model import handler as model

        return {"model": Handler(model.decide, model.timeout_s, model.prepare)}
    if role == "registrar":
        from workers.registrar import handler as registrar

        return {"registrar": Handler(registrar.answer, registrar.timeout_s)}
    from workers.executor import tools, world

    return {"executor": Handler(world.handle), "tools": Handler(tools.call_tool, tools.timeout_s)}
