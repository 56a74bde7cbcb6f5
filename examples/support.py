"""A support agent that sleeps until a customer writes, and refunds only with a person's approval.

    python examples/support.py "Order 1001 came broken."
    hortus approve ID
    python examples/support.py

`Clerk` stands in for a language model. For a real one, give the agent `policy="ollama://qwen3"`.
"""

import re
import sys
from pathlib import Path
from typing import Any

import hortus

CENTS_PAID = {"1001": 2500, "1002": 990}


@hortus.tool(approval=True)
def refund(order: str, context: hortus.ToolContext) -> str:
    """Pay back the whole price of an order."""
    if order not in CENTS_PAID:
        raise hortus.Rejected("unknown_order", f"There is no order {order}.")
    with Path("refunds.txt").open("a") as ledger:
        print(context.request_id, order, CENTS_PAID[order], file=ledger)
    return f"${CENTS_PAID[order] / 100:.2f}"


def do(action: str, reason: str, **arguments: Any) -> hortus.Decision:
    return hortus.Decision(goal="Help the customer", action=action, arguments=arguments, reason=reason)


class Clerk:
    async def decide(self, observation: hortus.Observation) -> hortus.Decision:
        result = observation.last_result
        if observation.messages and (order := re.search(r"\d+", observation.messages[-1].text)):
            return do("refund", "The customer complains of this order", order=order[0])
        if observation.messages or result is None:
            text = "Which order is this about?"
        elif result.status == "ok":
            text = f"We have refunded {result.value}."
        else:
            text = f"We cannot refund that. {result.detail}"
        return do("send_message", "The customer waits for an answer", to="outside", text=text)


def spec() -> hortus.RunSpec:
    instructions = "Refund orders that came broken, then tell the customer, whose id is outside."
    clerk = hortus.Agent("clerk", policy=Clerk, instructions=instructions, tools=[refund], wake="message")
    return hortus.RunSpec(agents=[clerk])


if __name__ == "__main__":
    run = hortus.run(spec(), name="support", if_exists="resume", progress=False)
    for message in sys.argv[1:]:
        run.send("clerk", message)
        run.resume(progress=False)
    for event in run.events():
        if event.kind == "hortus.message":
            print(f"{event.actor_id}: {event.payload['text']}")
    for hold in run.waiting:
        print(f"{hold.tool} {hold.arguments} waits. Allow it with: hortus approve {hold.id}")
