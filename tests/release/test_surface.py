"""A name that was released is kept for good, so each one that is added must be meant."""

from tests.release import surface


def test_nothing_that_was_released_is_gone():
    assert sorted(set(surface.PINNED.read_text().splitlines()) - set(surface.lines())) == []


def test_nothing_is_public_by_accident():
    """After adding a name on purpose, document it and run `python -m tests.release.surface`."""
    assert sorted(set(surface.lines()) - set(surface.PINNED.read_text().splitlines())) == []
