"""Each stage of a request is recorded once, its events are in the log once, and a repeat gets the first."""

from collections import Counter

from contracts.encoding import encode


def check(outcome):
    twice = [key for key, count in Counter(record.key for record in outcome.evidence).items() if count > 1]
    assert not twice, f"recorded twice: {twice}"

    for request_id, events in outcome.events_of.items():
        lengths = [length for length, _ in events]
        openings = sum(event.observed is not None for _, event in events)
        assert lengths[-1] - lengths[0] < len(lengths) and openings <= 1, f"{request_id} took effect twice"

    for record in outcome.history.acknowledged:
        first = outcome.records.get(record.key, record)
        assert encode(record) == encode(first), f"a repeat of {record.key} got another result"

    sent = set(outcome.history.input_ids)
    assert len(sent) == len(dict(sent)) == len({request for _, request in sent}), (
        f"keys and ids differ: {sent}"
    )
