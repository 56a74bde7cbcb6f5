"""Which handler serves which queue. A process imports only its own role."""

from contracts.envelopes import Called, Close, Decided, Observed, Queue, Wake
from workers.loop.worker import Duty


def duties(role: str) -> dict[Queue, Duty]:
    if role == "agent":
        from workers import agent

        return {"agent": Duty(agent.handle, (Wake, Decided))}
    if role == "model":
        from workers import model

        return {"model": Duty(model.decide, (Observed,))}
    from workers import executor

    return {"executor": Duty(executor.handle, (Called, Close))}
