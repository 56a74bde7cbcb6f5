"""No secret is stored, even if an error quotes it."""

import pytest

from contracts.encoding import encode
from workers.redaction import redacted, redacted_json


@pytest.mark.parametrize(
    ("text", "kept"),
    [
        ("Wrong key sk-abcdef0123456789.", "Wrong key [redacted]."),
        ("Authorization: Bearer abc.def-0123456789abcdef==", "Authorization: Bearer [redacted]"),
        ("redis://user:hunter2@host/0", "redis://[redacted]@host/0"),
        ("redis://:hunter2@host/0", "redis://[redacted]@host/0"),
    ],
)
def test_what_is_shaped_like_a_secret_is_removed(text, kept):
    assert redacted(text) == kept


@pytest.mark.parametrize("name", ["ACME_API_KEY", "acme_token", "ACME_PASSWORD"])
def test_the_value_of_a_variable_that_is_named_like_a_secret_is_removed(monkeypatch, name):
    monkeypatch.setenv(name, "open sesame")
    assert redacted("You said open sesame!") == "You said [redacted]!"


def test_a_secret_that_contains_another_is_removed_whole(monkeypatch):
    monkeypatch.setenv("SHORT_KEY", "open sesame")
    monkeypatch.setenv("LONG_KEY", "open sesame, please")
    assert redacted("open sesame, please") == "[redacted]"


def test_ordinary_text_is_left_alone(monkeypatch):
    monkeypatch.setenv("USE_KEYRING", "1")
    text = "line 1: the task-description at http://example.org:80/a is risk-assessment-free"
    assert redacted(text) == text


def test_a_secret_reaches_no_attempt_hold_or_dead_letter(start, monkeypatch):
    monkeypatch.setenv("ACME_API_KEY", "open sesame")
    run = start()
    run.policy.errors = iter([ValueError("The key open sesame is wrong.")])
    run.enqueue("agent", {"body": b"open sesame"})
    holds = run.play().holds
    stored = b"".join([encode([holds, run.records()]), *(hold.letter for hold in holds)])
    assert len(holds) == 2
    assert b"[redacted]" in stored
    assert b"sesame" not in stored


def test_a_secret_that_takes_the_place_of_another_variable_is_removed(monkeypatch):
    monkeypatch.setenv("ACME_COLOUR", "green")
    redacted("An earlier error.")
    monkeypatch.delenv("ACME_COLOUR")
    monkeypatch.setenv("ACME_LATE_KEY", "open sesame")
    assert redacted("open sesame") == "[redacted]"


@pytest.mark.parametrize("secret", ["sk-abcdef0123456789", 'pass"word\\0123'])
def test_a_secret_is_found_among_the_escapes_of_json(secret):
    assert redacted_json(encode([f"key:\n{secret}"]), ['pass"word\\0123']) == '["key:\\n[redacted]"]'
