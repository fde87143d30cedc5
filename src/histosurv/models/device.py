"""The devices, the precision that each runs, and whether this machine's GPUs can be used."""

import os
import re
import sys
from itertools import takewhile
from pathlib import Path
from typing import Literal

Device = Literal["cpu", "cuda"]

PRECISION: dict[Device, Literal["int8", "float16"]] = {"cpu": "int8", "cuda": "float16"}
VISIBLE_GPUS = "CUDA_VISIBLE_DEVICES"
_DRIVER_FILES = (Path("/dev/nvidiactl"), Path("/dev/dxg"))
_OTHER_BUILD = "install a build of PyTorch that suits it (https://pytorch.org/get-started/locally/)"


def find_device() -> Device:
    """CUDA where this machine has it. A GPU that cannot be used is never passed over in silence."""
    # Without NVIDIA's driver, torch's slow import is spared.
    if not any(path.exists() for path in _DRIVER_FILES) or _listed_gpus() == []:
        return "cpu"
    if problem := cuda_problem():
        print(f"Warning: the networks will run on the CPU. {problem}", file=sys.stderr)
        return "cpu"
    return "cuda"


def cuda_problem() -> str | None:
    """Why PyTorch cannot use this machine's GPUs, and what to do. None if it can."""
    import torch

    if not torch.cuda.is_available():
        try:
            torch.cuda.init()  # only this says why
        except (RuntimeError, AssertionError) as error:
            return (
                f"This machine has no GPU that PyTorch {torch.__version__} can use: "
                f"{str(error).partition('. ')[0].rstrip('.')}. If there is a card, update its driver or "
                f"{_OTHER_BUILD}."
            )
        return "This machine has no GPU."
    builds = torch.cuda.get_arch_list()
    for index in range(torch.cuda.device_count()):
        major, minor = torch.cuda.get_device_capability(index)
        if torch.version.cuda and not any(_runs_on(build, major, minor) for build in builds):
            return (
                f"PyTorch {torch.__version__} was not built for the {torch.cuda.get_device_name(index)} "
                f"(compute capability {major}.{minor}). Hide that card with {VISIBLE_GPUS}, or "
                f"{_OTHER_BUILD}."
            )
    return None


def _runs_on(build: str, major: int, minor: int) -> bool:
    """Machine code (`sm_80`) runs on later cards of its generation; PTX (`compute_80`) on all later ones."""
    built_for = divmod(int(re.sub(r"\D", "", build)), 10)
    return built_for <= (major, minor) and (built_for[0] == major or build.startswith("compute"))


def visible_gpus() -> list[str]:
    """As `CUDA_VISIBLE_DEVICES` would name them. CUDA is not started, so a job can still choose one."""
    if (listed := _listed_gpus()) is not None:
        return listed
    import torch

    return [str(index) for index in range(torch.cuda.device_count())]


def _listed_gpus() -> list[str] | None:
    """None if the variable is unset. CUDA reads it up to the first entry that names no GPU, such as -1."""
    if VISIBLE_GPUS not in os.environ:
        return None
    names = [name.strip() for name in os.environ[VISIBLE_GPUS].split(",")]
    return list(takewhile(re.compile(r"\d+|(GPU|MIG)-.+").fullmatch, names))
