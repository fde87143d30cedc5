"""The devices, and the precision that each runs."""

from pathlib import Path
from typing import Literal

Device = Literal["cpu", "cuda"]

PRECISION: dict[Device, Literal["int8", "float16"]] = {"cpu": "int8", "cuda": "float16"}


def find_device() -> Device:
    """CUDA where this machine has it. Without NVIDIA's driver, torch's slow import is spared."""
    if not (Path("/dev/nvidiactl").exists() or Path("/dev/dxg").exists()):
        return "cpu"
    import torch

    return "cuda" if torch.cuda.is_available() else "cpu"
