"""Studies as a researcher uses them, on real processes and with a model that keeps its own bill."""

import json
from contextlib import closing

import pytest

import hortus
from tests.hortus.studies.kit import CALLS_PER_EPISODE, USD_PER_CALL, BillingModel, Researcher
from tests.support.project import Project

DIGESTS = "[row['digest'] for row in study.table('episodes')]"
INQUIRIES = """[
    study.ask('Do you trust them?', schema=Trust, at_tick=1),
    study.label('SPOKE', 'Is it a threat?', model=MODEL),
]"""


@pytest.fixture
def model():
    with closing(BillingModel()) as model:
        yield model


@pytest.fixture
def researcher(project, model):
    return Researcher(project, model)


def without_ids(tables):
    return [[{key: row[key] for key in row.keys() - {"run", "event_id"}} for row in rows] for rows in tables]


@pytest.mark.slow
def test_a_study_is_killed_grown_mended_interviewed_and_reproduced_and_pays_only_for_what_is_new(
    project, researcher, model, tmp_path_factory
):
    model.hold(lambda request: "goodbey" in request.chat[-1]["content"])
    researcher.start()
    model.wait_for_in_flight(8)
    project.kill_everything()
    model.release()
    first = researcher(DIGESTS)
    assert model.bill() == 4 * CALLS_PER_EPISODE + 8
    assert researcher("study.cost_usd") == pytest.approx(4 * CALLS_PER_EPISODE * USD_PER_CALL)
    assert project.summary("rooms")["cost_usd"] == pytest.approx(4 * CALLS_PER_EPISODE * USD_PER_CALL)

    researcher.edit('"seeds": [0, 1]', '"seeds": [0, 1, 2]')
    grown = researcher(DIGESTS)
    assert (model.bill(), "Warning" in researcher.last.stderr) == (2 * CALLS_PER_EPISODE, False)
    assert (grown[:2], grown[3:5]) == (first[:2], first[2:])

    researcher.edit("goodbey", "goodbye")
    assert (researcher(DIGESTS), model.bill()) == (grown, 0)
    said = researcher.last.stderr
    assert (
        "6 of the cells" in said and "the definition of talk" in said and "size=2 with seeds 0, 1, 2" in said
    )
    mended = researcher(DIGESTS, replay="'changed'")
    assert model.bill() == 6 * 2 and not {*mended} & {*grown}
    steps = researcher("list(study.table('steps'))")
    bought = [step for step in steps if not step["cached_from"]]
    assert {(step["tick"], step["name"]) for step in bought} == {(2, "say")}
    assert sum(step["cost_usd"] for step in steps) == pytest.approx(12 * USD_PER_CALL)
    assert steps[0]["cached_from"] in project.run("trace", steps[0]["request_id"]).stdout

    answers, labels = inquiries = researcher(INQUIRIES)
    assert (len(answers), len(labels), model.bill()) == (12, 36, 48)
    assert answers[0].keys() == {"run", "seed", "size", "actor_id", "tick", "level", "why"}
    assert {(row["tick"], row["why"]) for row in answers} == {(1, "none given")}
    assert (researcher(INQUIRIES), researcher(DIGESTS), model.bill()) == (inquiries, mended, 0)

    with closing(Project(tmp_path_factory.mktemp("colleague"))) as elsewhere:
        researcher(f"study.export({str(file := elsewhere.root / 'rooms.hortus')!r})")
        project.kill_everything()
        loaded = hortus.load(file)
        assert [row["digest"] for row in loaded.table("episodes")] == mended
        assert [row["mean"] for row in loaded.compare("said")] == [6, 12]
        assert loaded.label("SPOKE", "Is it a threat?", model=model.priced_uri()) == labels
        with pytest.raises(hortus.InvalidInput, match="can only be read"):
            loaded.ask("Anything new?")

        colleague = Researcher(elsewhere, model)
        colleague.script.write_text(researcher.script.read_text())
        elsewhere.run("import rooms.hortus")
        digests, *again = colleague(f"[{DIGESTS}, *{INQUIRIES}]", replay="'all'", cache="'only'")
        assert (digests, model.bill()) == (mended, 0)
        assert without_ids(again) == without_ids(inquiries) and again[0][0]["run"] != answers[0]["run"]

        elsewhere.run("import rooms.hortus --run copy --accept-code")
        copied = elsewhere.json("table copy episodes")
        assert [(row["digest"], row["run"][:5]) for row in copied] == [(each, "copy-") for each in mended]
        for name in ("rooms", "copy"):
            elsewhere.run("rm", name)
        assert elsewhere.json("runs") == []


@pytest.mark.slow
def test_a_spent_budget_is_named_and_held_cells_never_count_in_silence(project, researcher, model):
    shown = "study.status, [hold.message for hold in study.waiting], study.compare('said')"
    shown += ", list(study.table('episodes'))"
    status, holds, compared, episodes = researcher(shown, limits="hortus.Limits(usd=0.15)", at_once=1)
    assert status == "paused" and "of its $0.15. Raise limits.usd" in holds[0]
    assert holds[0] in project.run("status").stdout and holds[0] in researcher.last.stderr
    done = [row for row in episodes if row["status"] == "finished"]
    assert 1 <= len(done) == sum(row["episodes"] for row in compared) < 4
    assert all(row["said"] is None and row["reward"] is None for row in episodes if row not in done)
    assert "no result" in researcher.last.stderr
    researcher.edit("import hortus\n", "import hortus  # An edit that changes no cell.\n")
    assert researcher("study.resume(limits=hortus.Limits(usd=1)).status") == "finished"
    assert model.bill() == 4 * CALLS_PER_EPISODE

    shown = "[row['answer'] for row in study.ask('Well?', limits=hortus.Limits(usd=0))]"
    assert (researcher(shown), model.bill()) == ([None] * 8, 0)
    assert (
        "8 of the 8 rows have no answer" in researcher.last.stderr and "limits.usd" in researcher.last.stderr
    )
    assert all(researcher(shown.replace("usd=0", "usd=1"))) and model.bill() == 8
    last = model.requests[-1].chat
    assert [each["role"] for each in last] == ["user", "assistant"] * 2 + ["user"]
    assert last[2]["content"].startswith("Say goodbey") and last[-1]["content"].endswith("Well?")


@pytest.mark.slow
def test_the_cache_alone_holds_at_a_new_request_and_a_stopped_replay_goes_on(project, researcher, model):
    first = researcher(DIGESTS, cache=False, seeds=[0])
    model.bill()
    researcher.edit("goodbey", "goodbye")
    options = {"seeds": [0], "replay": "'all'"}
    assert researcher("[hold.code for hold in study.waiting]", cache="'only'", **options)[0] == "not_cached"
    assert "study.resume(cache=True)" in researcher.last.stderr
    assert "resume rooms cache=true" in project.run("resume rooms", code=3).stderr
    assert model.bill() == 0
    assert researcher(DIGESTS, **options) != first and model.bill() == 4
    assert len(project.json("runs")) == 1 + 2 * 2


@pytest.mark.slow
def test_a_metric_that_is_written_afterwards_works_on_finished_episodes(project, researcher, model):
    assert researcher("list(study.to_pandas('metrics').name.unique())") == ["said"]
    researcher.edit('{"said":', '{"size": -1, "letters": len("".join(state)), "said":')
    stored = "list(hortus.study('rooms', code='stored').to_pandas('metrics').name.unique())"
    researcher.edit('"size": -1, ', "")
    shown = f"[study.compare('letters'), study.compare(lambda state: len(''.join(state))), {stored}]"
    by_name, by_function, played = researcher(shown)
    assert by_name == by_function and by_name[0]["mean"] > 40 and played == ["said"]
    assert "Warning" not in researcher.last.stderr and model.bill() == 4 * CALLS_PER_EPISODE
    assert {row["name"] for row in project.json("table rooms metrics")} == {"letters", "said"}
    researcher(f"study.export({str(file := project.root / 'rooms.hortus')!r})")
    assert json.loads(json.dumps(hortus.load(file).compare("letters"))) == by_name

    researcher.edit("[*state, event.text]", "[event.text]")
    assert [row["mean"] for row in researcher("study.compare('said')")] == [6, 12]
    assert "does not reach the state that was played" in researcher.last.stderr


@pytest.mark.slow
def test_a_bug_holds_a_cell_until_the_mended_code_is_accepted(researcher, model):
    researcher.edit(
        "    closing = ", "    assert observation.tick < 2 or observation.view['size'] == 1\n    closing = "
    )
    assert researcher("study.status", seeds=[0]) == "paused"
    assert "are held, and have no result: size=2 with seed 0" in researcher.last.stderr
    researcher.edit("assert observation.tick < 2", "assert True")
    assert researcher("study.status", seeds=[0]) == "paused"
    assert "accept_code=True" in researcher.last.stderr
    assert researcher("study.status", seeds=[0], accept_code=True) == "finished"
    assert "size=1 with seed 0. They keep their results" in researcher.last.stderr
    assert model.bill() == 2 * CALLS_PER_EPISODE


@pytest.mark.slow
def test_a_run_reuses_only_replies_of_its_own_seed_and_can_be_interviewed(tmp_path, model, heavy):
    model.script('{"goal": "", "reason": "", "action": "wait", "arguments": {}}')

    def play(seed, **options):
        agents = [hortus.Agent(name, model.priced_uri(), "Keep calm.") for name in "ab"]
        spec = hortus.RunSpec(agents=agents, max_ticks=2, seed=seed)
        return hortus.run(spec, data_dir=tmp_path, progress=False, **options)

    first, second = play(0), play(0, cache=True)
    assert (model.bill(), second.digest, second.cost_usd, second.tokens) == (4, first.digest, 0, 0)
    with pytest.warns(UserWarning, match="The cache has no reply"):
        other = play(1, cache="only")
    assert (other.status, model.bill()) == ("paused", 0)
    assert (other.resume(cache=True, progress=False).status, model.bill()) == ("finished", 4)

    model.script("Calm enough.")
    rows = second.ask("How are you?", at_tick=0, agents=["b"], progress=False)
    assert rows == [{"actor_id": "b", "tick": 0, "answer": "Calm enough."}]
    system, situation, _, _ = model.requests[-1].chat
    assert system["content"].startswith("Keep calm.") and "tick 0" in situation["content"]
    for wrong, code in [({"agents": ["c"]}, "unknown_agent"), ({"at_tick": 9}, "unknown_tick")]:
        with pytest.raises(hortus.InvalidInput) as refusal:
            second.ask("How are you?", **wrong)
        assert refusal.value.code == code
    with pytest.raises(hortus.InvalidInput, match="no event of the kind SPOKE"):
        second.label("SPOKE", "Is it rude?", model=model.uri())
    assert model.bill() == 1


@pytest.mark.slow
def test_a_sim_grows_and_its_tables_have_a_typed_column_for_each_swept_key(project):
    line = (
        "sim navigation builder=env max_ticks=2 run=set policy_uris=random://,fake:// sweep.env.walls=0,0.25"
    )
    first = project.json(line, "episodes=1")["episodes"]
    grown = project.json(line, "episodes=2")
    assert grown["episodes"][::2] == first and len(project.json("runs")) == 1 + 8
    rows = project.json("table set episodes")
    assert [(row["env.walls"], row["policy_uri"], row["seed"]) for row in rows[2:5]] == [
        (0, "fake://", 0),
        (0, "fake://", 1),
        (0.25, "random://", 0),
    ]
    assert len(project.json("table set decisions")) == grown["decisions"]
    study = hortus.study("set", data_dir=project.root / ".hortus")
    compared = [(row["mean"], row["difference"]) for row in study.compare()]
    assert compared == [(row["mean_reward"], row["difference"]) for row in grown["summary"]]
    assert "no key" in project.run(line, "sweep.seed=1,2", code=2).stderr


@pytest.mark.slow
def test_a_replay_that_is_called_off_brings_back_the_results(project, researcher, model):
    first = researcher(DIGESTS, cache=False)
    model.hold(lambda request: "goodbey" in request.chat[-1]["content"])
    researcher.start(replay="'all'", cache=False, at_once=1)
    model.wait_for_in_flight(2)
    project.kill_everything()
    model.release()
    model.bill()
    assert (researcher(DIGESTS, cache=False, grid={"size": [2]}), model.bill()) == (first, 0)
    assert "2 cells that you did not ask for this time: size=1 with seeds 0, 1" in researcher.last.stderr
    assert (researcher(DIGESTS, cache=False, replay="'changed'"), model.bill()) == (first, 0)


@pytest.mark.slow
def test_a_metric_follows_a_helper_that_was_written_after_the_study(project, researcher):
    researcher(seeds=[0])
    researcher.edit("import hortus\n", "import hortus, scores\n")
    researcher.edit('{"said":', '{"score": scores.score(), "said":')
    for score in (1, 777):
        project.write("scores.py", f"def score(): return {score}")
        assert {row["score"] for row in project.json("table rooms episodes")} == {score}


@pytest.mark.slow
def test_each_simulation_of_a_suite_keeps_its_seeds_as_it_grows(project):
    line = "sim navigation suite=eval max_ticks=1 run=set"
    first = project.json(line, "episodes=1")["episodes"]
    grown = project.json(line, "episodes=2")
    assert grown["episodes"][::2] == first and {row["episodes"] for row in grown["summary"]} == {2}
