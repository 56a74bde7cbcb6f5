"""What a reply says that it used. Servers put anything in these fields, so each number is checked."""

from typing import Any, NamedTuple


class Usage(NamedTuple):
    """`cached` and `written` count those of `tokens_in` that the provider read from its cache, or wrote to it."""

    tokens_in: int
    tokens_out: int
    cached: int = 0
    written: int = 0
    reported: float | None = None


def stated_cost(usage: dict[str, Any]) -> float | None:
    """With the user's own key for a provider, OpenRouter's `cost` is only its fee."""
    if not isinstance(usage.get("cost"), int | float):
        return None
    upstream = number(usage, "cost_details", "upstream_inference_cost") if usage.get("is_byok") else 0
    return number(usage, "cost") + upstream


def number(value: Any, *path: str) -> float:
    """The number at that path, or 0 if there is none that makes sense."""
    for name in path:
        value = value.get(name) if isinstance(value, dict) else None
    return float(value) if isinstance(value, int | float) and 0 < value < 1e9 else 0.0
