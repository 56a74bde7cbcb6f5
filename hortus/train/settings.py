"""The settings of PPO, under the names that Stable-Baselines3 gives them."""

from typing import Annotated

from msgspec import Meta

from contracts.encoding import Strict

_Share = Annotated[float, Meta(ge=0, le=1)]
_Size = Annotated[int, Meta(ge=2, le=1_000_000)]


class PPOConfig(Strict, frozen=True, kw_only=True):
    """How a policy learns.

    learners: how many agents act side by side, rounded up to whole episodes.
    n_steps: the ticks that each plays between two updates.
    learning_rate: at the start. It falls in a straight line to a tenth of that.
    net_arch: the widths of the hidden layers, of the policy and of its critic alike.
    """

    learners: Annotated[int, Meta(ge=1, le=100_000)] = 64
    n_steps: _Size = 32
    batch_size: _Size = 256
    n_epochs: Annotated[int, Meta(ge=1, le=1_000)] = 6
    learning_rate: Annotated[float, Meta(gt=0, le=1)] = 2e-3
    gamma: _Share = 0.95
    gae_lambda: _Share = 0.9
    ent_coef: _Share = 0.01
    net_arch: tuple[Annotated[int, Meta(ge=1, le=4_096)], ...] = (64, 64)
