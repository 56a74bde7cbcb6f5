"""Tools and holds as a person at a terminal meets them."""

from pathlib import Path

import hortus
from bus.storage import evidence
from contracts.encoding import encode
from tests.workers.executor.desks import Desk

SUPPORT = Path(__file__).parents[3] / "examples" / "support.py"


def test_three_approvals_answered_out_of_order_after_a_restart_each_settle_their_own_call_once(project):
    desk = Desk(project, "approval=True", agents=3)
    assert desk.start().wait(3).json["pause_reason"] == "approval"
    project.kill_everything()

    waiting = project.json("status")["waiting"]
    assert {(hold["run"], hold["kind"], hold["tool"]) for hold in waiting} == {("desk", "approval", "pay")}
    holds = {hold["arguments"]["cents"]: hold["id"] for hold in waiting}
    project.run("approve", holds[2])
    assert len(desk.resume(code=3)["waiting"]) == 2
    for verb, cents in (("deny", 0), ("approve", 2), ("approve", 1)):
        project.run(verb, holds[cents])
    digest = desk.resume()["digest"]

    seen = desk.results()
    assert (seen["a0"]["code"], seen["a1"]["value"], seen["a2"]["value"]) == ("denied", 1, 2)
    assert project.json("replay --run desk")["digest"] == digest
    assert [call["cents"] for call in desk.calls()] == [2, 1]


def test_a_call_can_still_be_approved_after_its_file_has_changed(project):
    desk = Desk(project, "approval=True")
    (hold,) = desk.start().wait(3).json["waiting"]
    Desk(project, "approval=True", ending="return 'mended'")
    project.run("resume desk", code=None)
    assert not desk.calls()
    project.run("approve", hold["id"])
    desk.resume("--accept-code")
    assert desk.results()["a0"]["value"] == "mended"


def test_a_tool_can_neither_store_a_key_nor_drive_the_terminal(project):
    project.env["SHOP_API_KEY"] = key = "0123-very-secret"
    text = r"os.environ['SHOP_API_KEY'] + '\x1b[2J\x9b\x07'"
    desk = Desk(project, agents=2, ending=f"return {{'echo': [{text}]}} if cents else int({text})")
    shown = [desk.start().wait(0), project.run("events desk"), project.run("table desk events")]
    shown += [project.run("trace", call["id"]) for call in desk.calls()]

    seen = desk.results()
    assert seen["a1"]["value"] == {"echo": ["[redacted]\x1b[2J\x9b\x07"]}
    assert "[redacted]" in seen["a0"]["detail"]
    for command in shown:
        assert not set(command.stdout + command.stderr) & set("\x1b\x9b\x07"), command
    run = hortus.open("desk", data_dir=project.root / ".hortus")
    files = [file.read_bytes() for file in project.root.glob(".hortus/**/*") if file.is_file()]
    assert not any(
        key.encode() in data for data in (encode(list(evidence.scan(run._handle.store, run.uid))), *files)
    )


def test_the_support_agent_sleeps_until_a_message_comes_and_refunds_only_with_approval(project):
    refunds = project.root / "refunds.txt"
    project.python(SUPPORT)
    assert project.summary("support")["decisions"] == 0

    project.python(SUPPORT, "Order 1001 came broken.")
    (hold,) = project.json("status")["waiting"]
    assert (hold["tool"], hold["arguments"], refunds.exists()) == ("refund", {"order": "1001"}, False)

    project.run("approve", hold["id"])
    assert "We have refunded $25.00" in project.python(SUPPORT).stdout
    assert len(refunds.read_text().splitlines()) == 1
    assert project.summary("support")["asleep"]
