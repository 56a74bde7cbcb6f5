"""Text for people, safe for a terminal."""

import re
from collections.abc import Container, Iterator, Sequence

# Control characters but for newline and tab, the marks that reverse a line, and lone surrogates.
_UNSAFE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    return _UNSAFE.sub(lambda match: ascii(match[0])[1:-1], text)


def aligned(rows: Sequence[Sequence[str]], *, right: Container[int] = ()) -> Iterator[str]:
    """Yields the rows as lines with aligned columns. The columns numbered in `right` are right-aligned."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        cells = ((cell.rjust if n in right else cell.ljust)(widths[n]) for n, cell in enumerate(row))
        yield "  ".join(cells).rstrip()


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def spending(tokens: int, cost_usd: float) -> str:
    return f", {tokens:,} tokens, ${cost_usd:,.4f}" if tokens or cost_usd else ""
