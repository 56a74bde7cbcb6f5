"""Waiting for a condition, never for a time."""

import time

DEADLINE_S = 180  # Generous: it only bounds how long a broken test takes.


def wait_until(condition, what="the condition holds", *, deadline_s=DEADLINE_S):
    """Poll until `condition()` gives something true, and return that."""
    give_up_at = time.monotonic() + deadline_s
    while not (result := condition()):
        if time.monotonic() > give_up_at:
            raise AssertionError(f"Waited {deadline_s} s in vain until {what}.")
        time.sleep(0.02)
    return result
