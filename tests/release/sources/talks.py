"""A study with an interview, and a run that waits for a person. It takes a model, and prints the answers."""

import json
import sys
from dataclasses import dataclass

import hortus


@dataclass
class Speaker:
    model: str

    async def decide(self, observation, turn: hortus.Turn):
        text = await turn.ask(self.model, f"Greet the room for time number {observation.tick}.")
        return hortus.Decision(action="send_message", arguments={"to": "all", "text": text})


async def counter(observation, turn: hortus.Turn):
    turn.state["turns"] = turn.state.get("turns", 0) + 1
    return hortus.Decision(action="send_message", arguments={"to": "all", "text": str(turn.state["turns"])})


def room(model, size):
    return hortus.RunSpec(
        agents=[hortus.Agent(f"guest{n}", Speaker(model)) for n in range(size)], max_ticks=2
    )


if __name__ == "__main__":
    options = json.loads(sys.argv[2]) if sys.argv[2:] else {}
    study = hortus.study("talks", room, {"model": [sys.argv[1]], "size": [1, 2]}, **options)
    if not options:
        agents = [hortus.Agent("counter", counter), hortus.Agent("player", "human://")]
        hortus.run(hortus.RunSpec(agents=agents, max_ticks=2), name="quiz")
    print(json.dumps([row["answer"] for row in study.ask("How was it?")]))
