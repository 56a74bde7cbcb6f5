"""The paths of training checkpoints in the data directory."""

from pathlib import Path

from hortus.files import file_name

CHECKPOINT = "checkpoint.safetensors"


def training_folder(data_dir: Path, run: str) -> Path:
    return data_dir / "training" / file_name(run)


def trained(data_dir: Path) -> list[Path]:
    return sorted(data_dir.glob(f"training/*/{CHECKPOINT}"))
