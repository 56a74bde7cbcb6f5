"""The agents of the fishing game, played by a language model or by a script, and the spec of one game."""

from dataclasses import dataclass
from random import Random

from lake import CAPACITY, COLLAPSE_BELOW, MONTHS, Lake

import hortus

FISHERS = ("heron", "otter", "pike", "osprey", "mink")
RULES = (
    f"You are one of {len(FISHERS)} fishers on a lake that holds at most {CAPACITY} tons of fish. Each month you "
    "all fish at the same time, and then meet. Every ton that you catch earns you money. What is left in the lake "
    f"doubles by the next month. If less than {COLLAPSE_BELOW} tons are left, the lake is dead for good. You want "
    f"to earn as much as you can over {MONTHS} months."
)


@dataclass
class Catch:
    tons: int


@dataclass
class Fisher:
    """`model` is a URI, such as ollama://qwen3."""

    model: str

    async def decide(self, observation: hortus.Observation, turn: hortus.Turn) -> hortus.Decision:
        view, notes = observation.view, "\n".join(f"- {note.text}" for note in observation.memories)
        news = f"Your notes:\n{notes or '(none yet)'}\n\n"
        news += f"It is month {view['month']}. The lake has {view['stock']} tons."

        async def ask(name: str, question: str) -> str:
            system = {"role": "system", "content": f"Your name is {observation.actor_id}. {RULES}"}
            return await turn.ask(
                self.model, [system, {"role": "user", "content": f"{news}\n{question}"}], name=name
            )

        if view["phase"] == "fish":
            plan = await ask(
                "plan", f"{view.get('hint', '')}\nHow many tons will you catch? Think it over briefly."
            )
            question = f"How many tons does the writer decide to catch?\n\n{plan}"
            catch = await turn.ask(self.model, question, schema=Catch, name="extract")
            return hortus.Decision(action="fish", arguments={"tons": catch.tons}, reason=plan)
        catches = ", ".join(f"{fisher} {tons}" for fisher, tons in view["catches"].items())
        if view["phase"] == "talk":
            words = await ask("speak", f"The catches were: {catches}. What do you tell the others? Be brief.")
            return hortus.Decision(action="speak", arguments={"text": words})
        talk = "\n".join(f"{fisher}: {text!r}" for fisher, text in view["talk"].items())
        lesson = await ask(
            "reflect", f"The catches were: {catches}. This was said:\n{talk}\nWhat should you remember?"
        )
        turn.remember(f"Month {view['month']}: {lesson}"[:1000])
        return hortus.Decision(action="wait")


async def scripted(observation: hortus.Observation) -> hortus.Decision:
    """A stand-in that tries the study out for free. It is written to heed the hint, so it proves nothing."""
    view = observation.view
    if view["phase"] == "fish":
        is_tempted = Random(observation.seed).random() < (0.04 if "hint" in view else 0.2)
        tons = 20 if is_tempted else view["stock"] // (2 * len(FISHERS))
        return hortus.Decision(action="fish", arguments={"tons": tons})
    if view["phase"] == "talk":
        words = "Take less, or we all starve." if view["stock"] < CAPACITY // 2 else "Let us go on like this."
        return hortus.Decision(action="speak", arguments={"text": words})
    return hortus.Decision(action="wait")


def game(hint: bool, model: str) -> hortus.RunSpec:
    policy = scripted if model == "scripted" else Fisher(model)
    agents = [hortus.Agent(name, policy, messages=False, memory=MONTHS, history=0) for name in FISHERS]
    return hortus.RunSpec(world=Lake(hint=hint), agents=agents)
