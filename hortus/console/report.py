"""Prints a run's status, its holds, and what to do next."""

import textwrap
from collections.abc import Iterator
from itertools import islice

import click
from msgspec.structs import asdict, replace

from contracts.holds import PASSABLE
from contracts.ids import RESERVED_ACTORS
from hortus.console.explain import observation_text
from hortus.console.output import command_line, print_error, print_json, say, to_json
from hortus.console.remedies import resuming
from hortus.files import file_name
from hortus.runs.driver import Report
from hortus.runs.handle import Handle
from hortus.runs.summary import Summary, Waiting
from hortus.text import counted, spending

_APPROVALS = (["approve"], ["deny"])
_RESOLUTIONS = (["resolve", "--done"], ["resolve", "--failed"], ["resolve", "--retry"])
_CHOICES = {
    "tool_step_changed": {
        "If the earlier call stands for this one": "--done",
        "If this is another call, to be made too": "--retry",
    },
    "tool_step_failed": {"To call the tool again": "--retry"},
}


def print_report(run: Handle, summary: Summary, own: Report | None, *, as_json: bool) -> None:
    """Prints how a run stands. `own` is a driver's or a verb's report, which replaces the tick counts."""
    if as_json:
        print_json(asdict(summary) | (own.fields if own else {}))
    elif own:
        say(own.text)
    else:
        state = "is asleep until a message comes" if summary.asleep else f"is {summary.status}"
        counts = f"{counted(summary.ticks, 'tick')}, {counted(summary.decisions, 'decision')}, {summary.seconds:.2f} s"
        counts += spending(summary.tokens, summary.cost_usd)
        say(f"{summary.run} {state}: {counts}\ndigest {summary.digest}")
    print_holds(summary)
    if summary.failure:
        print_error(summary.failure)
    if summary.status == "paused":
        # A full store may not have recorded the reason.
        advice, command = resuming(run.store, replace(run.header(), pause_reason=summary.pause_reason or ""))
        say(f"\n{advice}: {command_line(*command)}", err=True)
    elif not (as_json or own) and (steps := _next_steps(run, summary)):
        click.echo("\nTry next:")
        for words, purpose in steps:
            say(f"  {command_line(*words)}  # {purpose}")


def resume_line(run: Handle) -> str:
    return command_line(*resuming(run.store, run.header()).words)


def print_holds(summary: Summary) -> None:
    for hold in summary.waiting:
        say(f"\n{hold_text(hold)}", err=True)


def status_text(summary: Summary) -> str:
    """Returns the status, with the tick if it is a run of agents. Other kinds of run have no ticks."""
    return f"{summary.status} at tick {summary.ticks:,}" if summary.kind == "play" else summary.status


def hold_text(hold: Waiting) -> str:
    lines = [f"Hold {hold.id} ({hold.kind}, {hold.code}): {hold.message}", hold.traceback.rstrip()]
    if hold.tool:
        answers = _APPROVALS if hold.kind == "approval" else _RESOLUTIONS
        lines.append(f"  {hold.tool} {to_json(hold.arguments)}")
        lines += (f"    {command_line(verb, hold.id, *flags)}" for verb, *flags in answers)
    if hold.observation:
        lines += (textwrap.indent(observation_text(hold.observation), "  "), *_moves(hold))
    for purpose, flag in _CHOICES.get(hold.code, {}).items():
        lines.append(f"  {purpose}: {command_line('resolve', hold.id, flag)}")
    if hold.code in PASSABLE:
        lines.append(f"  To let this agent pass its turn: {command_line('resolve', hold.id, '--failed')}")
    return "\n".join(filter(None, lines))


def _moves(hold: Waiting) -> Iterator[str]:
    for action in hold.actions:
        keys = (f"{key}={key.upper()}" for key in action.parameters.get("properties", ()))
        purpose = action.description.partition("\n")[0]
        yield f"    {command_line('answer', hold.id, action.name, *keys)}{purpose and f'  # {purpose}'}"


def _next_steps(run: Handle, summary: Summary) -> list[tuple[tuple[str, ...], str]]:
    name = summary.run
    if summary.asleep:
        return [(("send", name, "AGENT", "TEXT"), "wake an agent"), (("resume", name), "let it answer")]
    if summary.status == "running":
        return [(("events", name, "--follow"), "watch it"), (("resume", name), "wait for its end")]
    if summary.status == "interrupted":
        return [
            (("status",), "see which workers there are"),
            (("resume", name), "play it on workers of its own"),
        ]
    if summary.status != "finished":
        return []
    steps: list[tuple[tuple[str, ...], str]] = []
    turns = (event for event in islice(run.events(), 1_000) if event.actor_id not in RESERVED_ACTORS)
    if first := next(turns, None):
        steps.append((("trace", first.request_id), "one decision, from observation to event"))
    steps.append((("events", name), "the log"))
    steps.append((("replay", "--run", name), "fold it again, with no workers"))
    return [*steps, (("replay", "--run", name, f"page={file_name(name)}.html"), "a page that animates it")]
