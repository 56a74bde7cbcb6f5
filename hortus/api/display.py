"""How a run and a study look in a notebook."""

from collections.abc import Iterable, Sequence
from html import escape

from hortus.runs.summary import Waiting
from hortus.studies.cells import distinct

_MOST_ROWS = 30


def card(title: str, facts: str, holds: Sequence[Waiting], rows: Sequence[Sequence[object]] = ()) -> str:
    """The first of the `rows` has the titles of the columns."""
    parts = [f"<p><strong>{escape(title)}</strong>: {escape(facts)}</p>"]
    for hold in distinct(holds)[:_MOST_ROWS]:
        parts.append(f"<p><strong>Held</strong> ({escape(hold.run)}): {escape(hold.message)}</p>")
    if rows:
        lines = (_line("td" if number else "th", row) for number, row in enumerate(rows[: _MOST_ROWS + 1]))
        parts.append(f"<table>{''.join(lines)}</table>")
    if (hidden := len(rows) - _MOST_ROWS - 1) > 0:
        parts.append(f"<p>{hidden:,} more are not shown.</p>")
    # Without these classes, a notebook would typeset the text between two dollar signs.
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


def _line(tag: str, cells: Iterable[object]) -> str:
    return f"<tr>{''.join(f'<{tag}>{escape(str(cell))}</{tag}>' for cell in cells)}</tr>"
