"""What counts as a change to a cell, and which requests the cache and an interview take for a model's."""

import msgspec
import pytest

import hortus
from contracts.stored_spec import StoredSpec
from hortus.analysis.steps import TurnStep
from hortus.spec.compare import changes, spec_differences
from hortus.spec.pin import pin
from hortus.studies.questions import _transcript
from workers.model.sdk_steps import SdkRequest

GAME = """
import sys
import hortus
from contracts.encoding import encode
from hortus.spec.pin import pin

class Deck:
    def draw(self):
        return 1

class Table(hortus.World[int]):
    def initial(self, context):
        return 0
    def observe(self, state, actor_id):
        return 2
    def metrics(self, state):
        return {"pot": 3}

async def player(observation):
    return hortus.Decision(action="wait", reason=str(getattr(Deck(), "draw")()))

if __name__ == "__main__":
    spec = hortus.RunSpec(world=Table(), agents=[hortus.Agent("a", player)], seed=4)
    print(encode(pin(spec, hortus.Limits()).spec).decode())
"""


def with_model(options):
    agents = [hortus.Agent("a", f"openai://m?api_base=http://127.0.0.1:1{options}")]
    return pin(hortus.RunSpec(agents=agents), hortus.Limits()).spec


@pytest.mark.parametrize("option", ["&temperature=1.5", "&max_tokens=9"])
def test_an_option_that_a_model_gains_or_loses_is_a_change(option):
    plain, other = with_model(""), with_model(option)
    assert changes(plain, other) == changes(other, plain) == ["agent a has another value for policy"]
    assert spec_differences(plain, other)


def test_a_price_is_no_change():
    specs = (with_model(f"&input_cost_per_token={price}&output_cost_per_token=0") for price in (1, 2))
    assert changes(*specs) == []


@pytest.mark.parametrize(
    ("edits", "expected"),
    [
        ({"return 1": "return 5"}, ["the definition of Deck.draw"]),
        ({"return 2": "return 5"}, ["the definition of Table.observe"]),
        ({'"pot": 3': '"pot": 5', "seed=4": "seed=5", "import sys": "import sys  # Hm."}, []),
        (
            {"return 2": "return self.metrics(state)", '"pot": 3': '"pot": 5'},
            ["the definition of Table.metrics", "the definition of Table.observe"],
        ),
    ],
)
def test_in_a_script_only_what_shapes_the_events_is_a_change(project, edits, expected):
    edited = GAME
    for old, new in edits.items():
        edited = edited.replace(old, new)
    specs = []
    for source in (GAME, edited):
        project.write("game.py", source)
        specs.append(msgspec.json.decode(project.python("game.py").stdout, type=StoredSpec))
    assert changes(*specs) == expected


@pytest.mark.parametrize(("path", "expected"), [("/v1/chat/completions", True), ("/orders", False)])
def test_a_field_named_model_does_not_make_a_request_one_to_a_model(path, expected):
    request = SdkRequest("POST", f"http://127.0.0.1:1{path}", {}, b'{"model": "Corolla"}', None)
    assert request.is_to_a_model is expected


@pytest.mark.parametrize(
    ("body", "reply"),
    [
        (
            {"messages": [{"role": "system", "content": "Be."}, {"role": "user", "content": "Hi"}]},
            {"id": "x", "choices": [{"message": {"role": "assistant", "content": "Ho"}}], "usage": {}},
        ),
        (
            {"system": "Be.", "messages": [{"role": "user", "content": [{"type": "text", "text": "Hi"}]}]},
            {"id": "x", "content": [{"type": "text", "text": "Ho"}]},
        ),
        (
            {"instructions": "Be.", "input": "Hi"},
            {"text": {"format": {}}, "output": [{"content": [{"type": "output_text", "text": "Ho"}]}]},
        ),
    ],
    ids=["chat", "anthropic", "responses"],
)
def test_an_interview_shows_an_sdks_call_as_the_chat_that_it_was(body, reply):
    basics = {"outcome": "ok", "code": None, "detail": "", "attempts": [], "duration_ms": 0}
    chat = _transcript([TurnStep(name="", kind="http", input=body, output=reply, **basics)])
    assert [(each["role"], each["content"]) for each in chat] == [
        ("system", "Be."),
        ("user", "Hi"),
        ("assistant", "Ho"),
    ]
