"""Messages and memories."""

import msgspec

import hortus
from tests.hortus.api.scripts import do, observations, scripted

WAIT = do("wait")


def talk(ticks, **scripts):
    agents = [hortus.Agent(name, policy=scripted(*script), memory=2) for name, script in scripts.items()]
    return hortus.testing.run(hortus.RunSpec(agents=agents, max_ticks=ticks))


def heard(run, actor_id):
    return [[message.text for message in seen.messages] for seen in observations(run, actor_id)]


def test_a_message_reaches_its_recipients_once_on_the_next_tick():
    ada = [do("send_message", to="bo", text="Psst"), do("send_message", to="all", text="Hello"), WAIT]
    run = talk(4, ada=ada, bo=[WAIT], cleo=[WAIT])
    assert heard(run, "ada") == [[], [], [], []]
    assert heard(run, "bo") == [[], ["Psst"], ["Hello"], []]
    assert heard(run, "cleo") == [[], [], ["Hello"], []]


def test_recall_prefers_what_is_relevant_and_then_what_is_new():
    notes = ["The key is under the mat", "The sky is grey", "The bread is stale", "The cat is out"]
    question = do("send_message", to="ada", text="Where is the KEY?")
    run = talk(6, ada=[*(do("remember", text=note) for note in notes), WAIT], bo=[*[WAIT] * 4, question])
    *_, unasked, asked = observations(run, "ada")
    assert [memory.text for memory in unasked.memories] == notes[2:]
    assert [memory.text for memory in asked.memories] == [notes[0], notes[3]]
    assert asked.omitted.memories == 2
    assert not any(seen.memories for seen in observations(run, "bo"))


def test_an_observation_levels_off_among_talkative_agents_and_says_what_it_left_out():
    chatter = [do("send_message", text="Hear me"), do("remember", text="I spoke")] * 12
    run = talk(24, **{f"a{i:02}": chatter for i in range(50)})
    seen = observations(run, "a00")
    assert (len(seen[23].messages), seen[23].omitted.messages) == (20, 29)
    assert (len(seen[23].memories), seen[23].omitted.memories) == (2, 9)
    assert len(msgspec.json.encode(seen[23])) < 1.02 * len(msgspec.json.encode(seen[11]))


def test_a_direct_message_is_not_drowned_by_broadcasts():
    crowd = {f"a{i}": [do("send_message", text="Noise")] for i in range(40)}
    run = talk(2, ada=[do("send_message", to="bo", text="Psst")], bo=[WAIT], **crowd)
    assert "Psst" in heard(run, "bo")[1]
