"""The commands that change a run: `resume`, `pause`, `cancel`, `send`, `rm` and those that answer holds."""

from typing import TYPE_CHECKING, Any

import click

from contracts.errors import InvalidInput
from hortus.cli.options import resume_options, serving_options, store_options, stored_code_option, where_of
from hortus.console.output import print_result, say
from hortus.text import counted

if TYPE_CHECKING:
    from hortus.runs.handle import Handle
    from hortus.runs.holds import Answer
    from hortus.runs.summary import Summary

_CACHE_MODES = {"true": True, "false": False, "only": "only"}


@click.command()
@click.argument("run")
@click.argument("settings", nargs=-1, metavar="[limits.KEY=VALUE | cache=true | budget=N | max_evals=N]...")
@click.option("--retry-failed", is_flag=True, help="In a solve, evaluate the points that failed again.")
@click.option("--jobs", metavar="N", help="In a solve, make up to N evaluations at once from now on.")
@click.option(
    "--accept-code", is_flag=True, help="Go on although the world's or a policy's file has changed."
)
@stored_code_option
@store_options
@serving_options
def resume(run: str, settings: tuple[str, ...], retry_failed: bool, jobs: str | None, **options: Any) -> int:
    """Go on with a run that was stopped, or follow one that is being served."""
    from hortus.cli.settings import applied, read_settings
    from hortus.console import foreground
    from hortus.runs import lookup

    handle = lookup.opened(run, stored_code=options["stored_code"], **where_of(options))
    resuming = resume_options(options, handle.header().kind)
    flags = {"retry_failed": "true" if retry_failed else None, "jobs": jobs}
    given = read_settings(settings) | {key: text for key, text in flags.items() if text is not None}
    # Release 0.1.0 took this form too.
    if resuming.kind != "play" and given.pop("accept_code", "") == "true":
        resuming = resuming.but(accept_code=True)
    if "cache" in given:
        resuming = resuming.but(cache=_CACHE_MODES.get((text := given.pop("cache")).lower(), text))
    others = {key: text for key, text in given.items() if not key.startswith("limits.")}
    limits = applied(handle.header().limits, {key: given[key] for key in given if key not in others}, skip=1)
    return foreground.resume(handle, resuming.but(limits=limits, settings=others), as_json=options["as_json"])


@click.command()
@click.argument("run")
@store_options
def pause(run: str, as_json: bool, **where: Any) -> None:
    """Start no new work in a run, and wait for its calls in flight."""
    from hortus.runs import lookup

    handle = lookup.opened(run, **where)
    handle.pause()
    _print_status(handle, as_json=as_json)


@click.command()
@click.argument("run")
@store_options
def cancel(run: str, as_json: bool, **where: Any) -> None:
    """End a run for good. Its log and evidence stay, and `once` calls that have no result yet are listed."""
    from hortus.console.report import print_holds
    from hortus.runs import lookup

    handle = lookup.opened(run, **where)
    handle.cancel()
    print_holds(summary := _print_status(handle, as_json=as_json))
    if summary.waiting:
        say("\nA call that is still running may finish, and its hold then goes away.", err=True)


def _print_status(run: "Handle", *, as_json: bool) -> "Summary":
    from hortus.console.report import resume_line, status_text

    summary = run.summary()
    advice = f" Go on with: {resume_line(run)}" if summary.status == "paused" else ""
    print_result(summary, f"{summary.run} is {status_text(summary)}.{advice}", as_json=as_json)
    return summary


@click.command()
@click.argument("hold", metavar="ID")
@click.option("--done", is_flag=True, help="The call took effect.")
@click.option("--result", metavar="JSON", help="With --done: what it returned.")
@click.option(
    "--failed",
    is_flag=True,
    help="It did not, and is not to be tried again. After a refusal, the agent passes.",
)
@click.option("--retry", is_flag=True, help="Try it again.")
@store_options
def resolve(
    hold: str, done: bool, result: str | None, failed: bool, retry: bool, as_json: bool, **where: Any
) -> None:
    """Answer a hold that `status` lists. `resume` then goes on."""
    import msgspec

    flags: dict[Answer, bool] = {"done": done, "failed": failed, "retry": retry}
    outcomes = [name for name, chosen in flags.items() if chosen]
    if len(outcomes) != 1 or (result is not None and not done):
        raise InvalidInput("usage", "Give one of --done, --failed and --retry. --result goes with --done.")
    try:
        value = None if result is None else msgspec.json.decode(result)
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise InvalidInput(
            "usage", f"""--result must be JSON, as in '"text"' or '{{"id": 7}}': {error}"""
        ) from None
    _answer(hold, outcomes[0], value, as_json=as_json, **where)


@click.command()
@click.argument("hold", metavar="ID")
@store_options
def approve(hold: str, **options: Any) -> None:
    """Let a call that waits for approval be made."""
    _answer(hold, "approved", **options)


@click.command()
@click.argument("hold", metavar="ID")
@store_options
def deny(hold: str, **options: Any) -> None:
    """Refuse a call that waits for approval."""
    _answer(hold, "denied", **options)


@click.command()
@click.argument("hold", metavar="ID")
@click.argument("action")
@click.argument("arguments", nargs=-1, metavar="[KEY=VALUE]...")
@click.option("--reason", metavar="TEXT", default="", help="Why, for the trace.")
@store_options
def answer(
    hold: str, action: str, arguments: tuple[str, ...], reason: str, as_json: bool, **where: Any
) -> None:
    """Take the turn of an agent that a person plays."""
    from contracts.messages import Decision
    from hortus.cli.settings import read_settings

    decision = Decision(action=action, arguments=dict(read_settings(arguments)), reason=reason)
    (run := _owner_of(hold, where)).decide(hold, decision)
    _print_status(run, as_json=as_json)


def _answer(hold: str, verdict: "Answer", result: object = None, *, as_json: bool, **where: Any) -> None:
    (run := _owner_of(hold, where)).answer(hold, verdict, result)
    _print_status(run, as_json=as_json)


def _owner_of(hold: str, where: dict[str, Any]) -> "Handle":
    from hortus.runs.holds import unknown_hold
    from hortus.runs.lookup import existing_server, owning

    return owning(existing_server(**where), hold, unknown_hold(hold))


@click.command()
@click.argument("run")
@click.argument("agent")
@click.argument("text")
@click.option("--key", metavar="K", help="A message with a key that was used before is not sent again.")
@store_options
def send(run: str, agent: str, text: str, key: str | None, as_json: bool, **where: Any) -> None:
    """Give an agent, or `all`, a message from outside."""
    from hortus.api import start
    from hortus.console.report import resume_line

    handle = start.open(run, **where)
    request_id = handle.send(agent, text, key=key)
    reply = f"Recorded as {request_id}."
    if not as_json and handle.status in ("paused", "interrupted"):
        reply += f" It is delivered when the run goes on: {resume_line(handle._handle)}"
    print_result({"run": run, "request_id": request_id}, reply, as_json=as_json)


@click.command()
@click.argument("run")
@store_options
def rm(run: str, as_json: bool, **where: Any) -> None:
    """Remove a run, with its log, its evidence and its episodes. A training's checkpoint stays."""
    from hortus.runs.lookup import existing_server
    from hortus.runs.remove import remove

    episodes, kept, kind = remove(existing_server(**where), run)
    text = f"Removed {run} and its {counted(len(episodes), 'episode')}." if episodes else f"Removed {run}."
    if kept:
        stays = "What keep_files kept stays" if kind == "solve" else f"Its checkpoint stays, as run://{run}"
        text += f"\n{stays}. To remove that too, delete the folder {kept}"
    print_result({"run": run, "removed": True, "episodes": episodes, "kept": kept}, text, as_json=as_json)


COMMANDS = (resume, pause, cancel, approve, deny, resolve, answer, send, rm)
