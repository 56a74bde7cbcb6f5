"""The determinism audit: it checks that a world repeats a recorded run at other times and in other processes."""

import io
import logging
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout

from msgspec.structs import replace

from hortus.testing import reference, set_order
from hortus.testing.clocks import other_times
from hortus.testing.findings import Finding, NotDeterministic
from hortus.testing.recording import Recording
from hortus.testing.replay import Replay
from workers.engine.rules import Rules


def audit(recording: Recording, rules: Rules) -> bytes:
    """Raises NotDeterministic, or returns a snapshot, if the state has one, to audit later events from."""
    __tracebackhide__ = True
    with _silence():
        folded = reference.build(recording, rules, range(0))
        finding = _examine(recording, rules, folded, range(0))
        # Long runs are checked only at intervals, so narrow down the interval that has the fault.
        focus = range(recording.start, recording.end + 2)
        while finding and 0 < len(closer := range(finding.sound_until + 1, finding.length + 1)) < len(focus):
            focus = closer
            finding = _examine(recording, rules, reference.build(recording, rules, focus), focus) or finding
    if finding:
        raise NotDeterministic(finding.message(recording, rules))
    return folded.snapshot


def _examine(recording: Recording, rules: Rules, folded: reference.Reference, focus: range) -> Finding | None:
    def replayed(*, restoring: bool) -> Finding | None:
        with other_times() as move:
            replay = Replay(recording, rules, folded, focus, restoring=restoring, move_clocks=move)
            return replay.first_finding()

    finding = replayed(restoring=True)
    if finding is None:
        return set_order.first_finding(recording, rules.world, folded.fingerprints, focus)
    if finding.cause != "memory":
        return finding
    unrestored = replayed(restoring=False)
    if unrestored and unrestored.length <= finding.length:
        return unrestored
    # Only restoring shows the fault, so blame the snapshot, unless the finding changes from replay to replay.
    return replace(finding, cause="snapshot") if replayed(restoring=True) == finding else finding


@contextmanager
def _silence() -> Iterator[None]:
    """Hides what the world prints and logs, since the run has already shown it once."""
    level = logging.root.manager.disable
    logging.disable()
    try:
        with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):
            yield
    finally:
        logging.disable(level)
