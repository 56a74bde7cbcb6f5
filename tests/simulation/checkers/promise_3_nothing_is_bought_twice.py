"""A reply is paid for again only if a fault took the call from its worker before it was recorded."""

from collections import Counter


def check(outcome):
    history = outcome.history
    assert not history.asked_though_recorded, f"asked for a recorded reply: {history.asked_though_recorded}"
    for request_id, bought in Counter(request_id for request_id, _ in history.replies).items():
        assert bought <= 1 + history.forfeits[request_id], f"{request_id} was bought {bought} times"
