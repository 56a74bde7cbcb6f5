"""The decision that every runtime repeats: observe, ask a stub model, run a tool, store the event."""

import asyncio


def spawn(agent: str, turns: int) -> dict:
    return {"type": "SPAWN", "agent": agent, "turn": 0, "turns": turns, "x": 0, "y": 0}


def observe(event: dict) -> dict:
    around = [(0, 0), (1, 0), (-1, 0), (0, 1), (0, -1)]
    return {
        **place(event),
        "energy": 100,
        "inventory": [],
        "goal": "explore",
        "last_event": event["type"],
        "nearby": [{"x": event["x"] + dx, "y": event["y"] + dy, "terrain": "grass"} for dx, dy in around],
    }


def place(seen: dict) -> dict:
    """The part of an event or an observation that the tool needs."""
    return {key: seen[key] for key in ("agent", "turn", "turns", "x", "y")}


async def model(observation: dict, latency_s: float = 0) -> dict:
    if latency_s:
        await asyncio.sleep(latency_s)
    dx = observation["turn"] % 2
    arguments = {"dx": dx, "dy": 1 - dx}
    return {"goal": "explore", "action": "move", "arguments": arguments, "reason": "the next cell is free"}


def tool(at: dict, decision: dict) -> dict:
    dx, dy = decision["arguments"]["dx"], decision["arguments"]["dy"]
    if decision["action"] != "move" or abs(dx) + abs(dy) != 1:
        raise ValueError(decision)
    return {**at, "type": "MOVE_OK", "turn": at["turn"] + 1, "x": at["x"] + dx, "y": at["y"] + dy}
