"""Reads and writes checkpoints: safetensors files that hold a policy, its description and the training state.

Reading one runs no code. The world's name in it is only compared with that of a run's world.
"""

import json
from hashlib import sha256
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import numpy as np
import safetensors.numpy
from numpy.typing import NDArray
from safetensors import SafetensorError

from contracts.encoding import Strict, Versioned, decode, encode
from contracts.errors import InvalidInput
from hortus.files import write_whole
from hortus.policies.trained.spaces import Spaces

Tensors = dict[str, NDArray[Any]]


class Origin(Strict, frozen=True):
    """The training run that made a checkpoint, and its progress at the time."""

    run: str
    uid: str
    timesteps: int


class Description(Versioned, frozen=True, kw_only=True):
    """`layers` names the policy's linear layers in order, with tanh between them. The last gives logits."""

    origin: Origin
    spaces: Spaces
    layers: tuple[str, ...]
    tensors_sha256: str = ""


_DESCRIPTIONS = msgspec.json.Decoder(Description)


class Checkpoint(NamedTuple):
    description: Description
    tensors: Tensors

    def logits(self, numbers: NDArray[Any]) -> NDArray[np.float64]:
        # Double precision makes it very unlikely that another CPU's rounding changes a choice.
        signal = numbers.astype(np.float64)
        for index, layer in enumerate(self.description.layers):
            signal = self.tensors[f"{layer}.weight"] @ (np.tanh(signal) if index else signal)
            signal += self.tensors[f"{layer}.bias"]
        return signal

    def save(self, file: Path) -> None:
        described = msgspec.structs.replace(self.description, tensors_sha256=_hash_of(self.tensors))
        write_whole(file, safetensors.numpy.save(self.tensors, {"hortus": encode(described).decode()}))


def read_bytes(file: Path) -> bytes:
    try:
        return file.read_bytes()
    except OSError as error:
        raise InvalidInput(
            "checkpoint_missing",
            f"The checkpoint {file} cannot be read: {error.strerror}. "
            "Check the path, or make one with `hortus train RECIPE run=NAME`.",
        ) from None


def load(file: Path) -> Checkpoint:
    return parse(read_bytes(file), str(file))


def parse(data: bytes, source: str) -> Checkpoint:
    try:
        tensors = safetensors.numpy.load(data)
        header = json.loads(data[8 : 8 + int.from_bytes(data[:8], "little")])
        if "hortus" not in (metadata := header.get("__metadata__") or {}):
            raise ValueError("it has no description by Hortus")
        description = decode(metadata["hortus"].encode(), _DESCRIPTIONS)
        if _hash_of(tensors) != description.tensors_sha256:
            raise ValueError("its weights do not match their hash")
        checkpoint = Checkpoint(description, tensors)
        logits = checkpoint.logits(np.zeros(description.spaces.inputs))
        if logits.shape != (len(description.spaces.choices),) or not np.isfinite(logits).all():
            raise ValueError("its layers do not give a number for each choice")
    except (SafetensorError, KeyError, TypeError, ValueError) as error:
        if isinstance(error, InvalidInput) and error.code == "schema_too_new":
            raise
        raise InvalidInput(
            "checkpoint_damaged",
            f"{source} is damaged, or is no checkpoint: {str(error).rstrip('.')}. "
            "Restore it from a copy, or remove it and train again.",
        ) from None
    return checkpoint


def _hash_of(tensors: Tensors) -> str:
    return sha256(b"".join(tensors[name].tobytes() for name in sorted(tensors))).hexdigest()
