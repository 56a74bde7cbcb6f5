"""Each turn in the log has a trace whose stages follow from one another, and no secret is stored."""

from contracts.encoding import encode
from contracts.records import Decided, Observed
from hortus.analysis.trace import trace as trace_of
from tests.simulation.process import SECRET


def check(outcome):
    observed, decided = outcome.recorded(Observed), outcome.recorded(Decided)
    for request_id, events in outcome.events_of.items():
        if events[0][1].observed is None:
            continue
        trace = trace_of(outcome.store, outcome.run, request_id)
        decision, call = trace.decision, trace.tool_call
        assert trace.observation and decision and call and trace.tool_result, f"{request_id} lacks a stage"
        assert observed[request_id].turn == decided[request_id].turn, f"{request_id} saw something else"
        assert observed[request_id].turn.position.length == events[0][1].observed
        assert (request_id, decision) in outcome.history.replies, f"no policy gave {request_id} its reply"
        assert (call.action, call.arguments) == (decision.action, decision.arguments), (
            f"{request_id} did not do what it decided"
        )
        assert trace.events == [event.published(outcome.uid, length) for length, event in events]

    assert SECRET.encode() not in encode([outcome.evidence, outcome.history.holds]), "a secret is stored"
