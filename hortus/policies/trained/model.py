"""`TrainedModel`, the policy that runs a checkpoint from `hortus train`. NumPy is imported lazily."""

from functools import lru_cache
from hashlib import sha256
from pathlib import Path
from random import Random
from typing import TYPE_CHECKING, Any, ClassVar

from contracts.encoding import Strict
from contracts.errors import InvalidInput
from contracts.messages import Decision, Observation
from contracts.world import World

if TYPE_CHECKING:
    from hortus.policies.trained.checkpoints import Checkpoint
    from workers.engine.projection import Projection


class TrainedModel(Strict, frozen=True):
    """The checkpoint at `uri`. Once a run has pinned it, `file` is a copy that later training does not change."""

    needs_world: ClassVar[bool] = True

    uri: str
    file: str = ""
    sha256: str = ""

    def pinned(self, data_dir: Path) -> "TrainedModel":
        if self.sha256:
            return self
        from hortus.files import write_whole
        from hortus.policies.trained import checkpoints
        from hortus.policies.trained.fetch import fetch

        data = fetch(self.uri, data_dir)
        checkpoints.parse(data, self.uri)
        digest = sha256(data).hexdigest()
        copy = data_dir.absolute() / "policies" / f"{digest}.safetensors"
        write_whole(copy, data)
        return TrainedModel(self.uri, str(copy), digest)

    def require_fit(self, projection: "Projection") -> None:
        _checkpoint(self).description.spaces.require_fit(projection, f"The checkpoint {self.uri}")

    async def decide(self, observation: Observation, world: World[Any]) -> Decision:
        import numpy as np

        from hortus.policies.trained.spaces import encoded

        checkpoint = _checkpoint(self)
        spaces = checkpoint.description.spaces
        logits = checkpoint.logits(encoded(world, [observation.view], spaces.inputs)[0])
        odds = np.exp(logits - logits.max())
        # Sample as training does. Always taking the likeliest choice can walk into the same wall for ever.
        bounds = odds.cumsum()
        index = bounds[:-1].searchsorted(Random(observation.seed).random() * bounds[-1], side="right")
        return Decision(
            goal="Earn reward",
            action=spaces.choices[index].action,
            arguments=spaces.choices[index].arguments,
            reason=f"Drawn with a probability of {odds[index] / bounds[-1]:.0%}",
        )


@lru_cache(maxsize=16)
def _checkpoint(model: TrainedModel) -> "Checkpoint":
    from hortus.policies.trained import checkpoints

    data = checkpoints.read_bytes(Path(model.file))
    if sha256(data).hexdigest() != model.sha256:
        raise InvalidInput(
            "checkpoint_damaged",
            f"{model.file} is no longer the copy of {model.uri} that the run began with. Restore it.",
        )
    return checkpoints.parse(data, model.file)
