"""A run that stops at an approval. Stored fixtures pin this file, so it must not change."""

import hortus


@hortus.tool(approval=True)
def refund(amount: int) -> str:
    return f"Refunded {amount}"


def desk() -> hortus.RunSpec:
    script = [
        hortus.Decision(action="remember", arguments={"text": "The lamp was broken"}),
        hortus.Decision(action="refund", arguments={"amount": 30}),
        hortus.Decision(action="send_message", arguments={"to": "outside", "text": "Done"}),
    ]
    clerk = hortus.Agent("clerk", policy=hortus.FakeModel(script=script), tools=[refund])
    return hortus.RunSpec(agents=[clerk], max_ticks=3)
