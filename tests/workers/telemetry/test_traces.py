"""Real workers and a collector of the test's own."""

from contextlib import closing
from hashlib import sha256

from tests.support.gardens import AGENTS, PLAY, TICKS
from tests.support.scripted_model import ScriptedModel

SECRET = "sk-0123456789abcdefghij"
DESK = f'''
import msgspec

import hortus
from contracts.model import Completion


@hortus.tool()
def lookup(topic: str) -> str:
    """Look something up."""
    return "private result"


@hortus.tool(effect="pure")
def broken() -> str:
    """Always fails."""
    raise ValueError("private error {SECRET}")


class Sage(msgspec.Struct):
    model: str = "ollama_chat/tiny"

    def check(self, *, needs_price):
        pass

    async def complete(self, chat, *, schema, seed):
        reply = '{{"goal": "private", "reason": "private", "action": "lookup", "arguments": {{"topic": "private"}}}}'
        return Completion(text=reply if len(chat) > 2 else "private", tokens_in=100, tokens_out=10)


def desk() -> hortus.RunSpec:
    clumsy = hortus.FakeModel(script=[hortus.Decision(action="broken")])
    dreamy = hortus.FakeModel(script=[hortus.Decision(action="private")])
    agents = [
        hortus.Agent("ann", policy=Sage(), instructions="private instructions", tools=[lookup]),
        hortus.Agent("bob", policy=clumsy, tools=[broken]),
        hortus.Agent("cy", policy=dreamy),
    ]
    return hortus.RunSpec(agents=agents, max_ticks=1)
'''


def names(spans):
    return sorted(span.proto.name for span in spans)


def test_each_request_is_one_trace_across_the_workers(project, collector):
    # With this delay, nothing is sent but by the flush at a worker's exit.
    env = {"OTEL_BSP_SCHEDULE_DELAY": "600000", "OTEL_SERVICE_NAME": "garden"}
    project.run(PLAY, "run=demo", env=env)
    traces = collector.traces()
    assert traces.keys() == {row["request_id"] for row in project.json("table demo decisions")}
    for request_id, spans in traces.items():
        assert {span.proto.trace_id for span in spans} == {sha256(request_id.encode()).digest()[:16]}
        (root,) = (span for span in spans if not span.proto.parent_span_id)
        stages = sorted(
            (span for span in spans if span is not root), key=lambda it: it.proto.end_time_unix_nano
        )
        assert root.proto.name == f"invoke_agent {root.attributes['hortus.agent']}"
        assert [span.proto.name.split()[0] for span in stages] == [
            "observe",
            "decide",
            "call",
            "execute_tool",
        ]
        assert [span.resource["hortus.role"] for span in stages] == ["agent", "model", "model", "executor"]
        assert {span.proto.parent_span_id for span in stages} == {root.proto.span_id}
        assert len({span.proto.span_id for span in spans}) == len(spans)
        assert root.proto.start_time_unix_nano == stages[0].proto.start_time_unix_nano
        assert root.proto.end_time_unix_nano == stages[-1].proto.end_time_unix_nano
        assert {span.resource["service.name"] for span in spans} == {"garden"}


def test_model_and_tool_calls_follow_the_conventions_and_hold_no_text(project, collector):
    project.write("desk.py", DESK)
    project.run("play desk.py")
    by_agent = {spans[0].attributes["hortus.agent"]: spans for spans in collector.traces().values()}

    chats = [span for span in by_agent["ann"] if span.proto.name == "chat tiny"]
    assert [span.attributes["hortus.outcome"] for span in chats] == ["invalid_input", "ok"]
    assert [span.proto.status.code for span in chats] == [chats[0].proto.status.STATUS_CODE_ERROR, 0]
    for chat in chats:
        assert chat.proto.kind == chat.proto.SPAN_KIND_CLIENT
        assert {key: value for key, value in chat.attributes.items() if key.startswith("gen_ai.")} == {
            "gen_ai.operation.name": "chat",
            "gen_ai.provider.name": "ollama",
            "gen_ai.request.model": "tiny",
            "gen_ai.usage.input_tokens": 100,
            "gen_ai.usage.output_tokens": 10,
        }
    (lookup,) = (span.attributes for span in by_agent["ann"] if span.proto.name == "execute_tool lookup")
    assert (lookup["gen_ai.tool.name"], lookup["gen_ai.tool.call.id"]) == (
        "lookup",
        lookup["hortus.request_id"],
    )
    (broken,) = (span.attributes for span in by_agent["bob"] if span.proto.name == "execute_tool broken")
    assert broken["error.type"] == "tool_raised"
    assert names(by_agent["cy"]) == ["call", "decide", "execute", "invoke_agent cy", "observe"]
    assert {span.resource["service.name"] for span in collector.spans()} == {"hortus"}
    assert not any(text in body for body in collector.bodies for text in (b"private", SECRET.encode()))


def test_a_sampler_keeps_or_drops_whole_traces(project, collector):
    env = {"OTEL_TRACES_SAMPLER": "parentbased_traceidratio", "OTEL_TRACES_SAMPLER_ARG": "0.5"}
    project.run(PLAY, env=env)
    assert 0 < len(collector.traces()) < AGENTS * TICKS
    assert {len(spans) for spans in collector.traces().values()} == {5}


def test_a_run_ends_although_its_collector_never_answers(project, collector, calm_digest):
    collector.answers.clear()
    assert project.json(PLAY, env={"OTEL_EXPORTER_OTLP_TIMEOUT": "600"})["digest"] == calm_digest
    assert collector.bodies


def test_a_run_ends_although_its_collector_is_gone(project, collector, calm_digest):
    collector.close()
    assert project.json(PLAY)["digest"] == calm_digest


STEPPING = """
import hortus
from desk import lookup


async def policy(observation, turn: hortus.Turn):
    await turn.ask({uri!r}, "private question", name="think")
    await turn.tool(lookup)("private")
    await turn.sleep(0)
    return hortus.Decision(action="wait")


if __name__ == "__main__":
    hortus.run(hortus.RunSpec(agents=[hortus.Agent("ann", policy=policy, tools=[lookup])], max_ticks=1), name="demo")
"""


def test_the_steps_of_a_turn_are_spans_of_its_trace(project, collector):
    project.write("desk.py", DESK)
    with closing(ScriptedModel()) as model:
        project.python(project.write("stepping.py", STEPPING.format(uri=model.uri())))
    (spans,) = collector.traces().values()
    assert {"chat scripted", "step tool", "execute_tool lookup", "step sleep"} <= set(names(spans))
    assert len({span.proto.trace_id for span in spans}) == 1
    (chat,) = (span for span in spans if span.proto.name == "chat scripted")
    assert (chat.attributes["hortus.step.name"], chat.attributes["gen_ai.usage.input_tokens"]) == (
        "think",
        100,
    )
    assert "private" not in str([span.proto for span in spans])
