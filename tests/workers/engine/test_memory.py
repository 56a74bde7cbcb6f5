"""An agent is shown the memories that bear on its situation, and otherwise the latest."""

from contracts.messages import MemoryItem
from tests.simulation.orchard import pickers
from tests.workers.engine.table import Table, remember, say
from workers.engine.memory import MemoryIndex


def recalled(texts, situation, count):
    memories = [MemoryItem(actor_id="ann", text=text, tick=tick) for tick, text in enumerate(texts)]
    return [memory.text for memory in MemoryIndex().choose(memories, situation, count)]


def test_with_nothing_relevant_the_latest_are_shown_oldest_first():
    assert recalled(["one", "two", "three"], "rain", 2) == ["two", "three"]


def test_a_relevant_memory_beats_a_newer_one_whatever_its_case():
    assert recalled(["Wasps sting", "two", "three"], "WASPS!", 1) == ["Wasps sting"]


def test_a_rare_word_counts_for_more_than_a_common_one():
    assert recalled(["wasps", "the rain", "the sun", "the end"], "the wasps", 1) == ["wasps"]


def test_text_without_spaces_is_matched_too():
    assert recalled(["井戸に水がある", "晴れ"], "水をください", 1) == ["井戸に水がある"]


def test_a_message_calls_up_a_memory_and_the_rest_are_counted():
    table = Table(agents=pickers(memory=1))
    table.tick(ann=remember("wasps live by the gate"))
    table.tick(ann=remember("it rained"), bo=say("seen any\nwasps?"))
    seen = table.see("ann")
    assert ([memory.text for memory in seen.memories], seen.omitted.memories) == (
        ["wasps live by the gate"],
        1,
    )
    assert not table.see("bo").memories
