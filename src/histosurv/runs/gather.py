"""Reading a project's inputs. No slide is opened."""

import errno
import json
import os
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from histosurv.cohort_sheet.sheet import read_sheet
from histosurv.config import Config
from histosurv.errors import HistosurvError
from histosurv.models.card import find_model, read_card
from histosurv.models.device import Device, find_device
from histosurv.runs.hashing import hash_file
from histosurv.runs.inputs import ROLES, Inputs, SlideInput, fingerprint, model_files, survival_files
from histosurv.tables.problems import Problems

DEVICE_FILE = "device.json"
_NEEDS = {"tissue": ("regions", {"tumor", "stroma"}), "cells": ("cells", {"lymphocyte"})}


@contextmanager
def reading(problems: Problems, advice: str = "") -> Iterator[None]:
    """Note what is wrong with a file, or that it cannot be read, and go on."""
    with problems.gather():
        try:
            yield
        except OSError as error:
            raise HistosurvError(f"{error.filename}: {error.strerror}. {advice}".strip()) from error


def gather(root: Path, config: Config, problems: Problems, on_slurm: bool = False) -> Inputs:
    """The inputs that can be read; the others are noted in `problems`."""
    slides, models, hashes, rows = [], {}, {}, []
    for role in ROLES:
        with reading(problems):
            models[role] = _model_for(role, getattr(config.models, role), root)
    with reading(problems):
        rows = read_sheet(root / Path(config.slides).expanduser())
    for row in rows:
        with reading(
            problems, f"Mount or mend the path of slide `{row.slide_id}`, or set its `include` to no."
        ):
            slides.append(SlideInput(**vars(row), fingerprint=fingerprint(row.path)))
            if row.path.is_dir() or not os.access(row.path, os.R_OK):
                code = errno.EISDIR if row.path.is_dir() else errno.EACCES
                raise OSError(code, os.strerror(code), str(row.path))
    small = [path for folder in models.values() for path in model_files(folder)] + survival_files(
        config, root
    )
    replaced = [(root / "results" / name).resolve() for name in ("slides", "cohort", "survival", "report")]
    for path in dict.fromkeys(small + [row.annotations for row in rows if row.annotations]):
        with reading(problems):
            hashes[path] = hash_file(path)
            if any(path.resolve().is_relative_to(folder) for folder in replaced):
                raise HistosurvError(
                    f"{path} is an input, but runs replace the folder that it is in. Copy it elsewhere."
                )
    device = _settle_device(root, config, on_slurm)
    return Inputs(root=root, config=config, device=device, slides=slides, models=models, hashes=hashes)


def _model_for(role: str, name: str, root: Path) -> Path:
    folder = find_model(name, root)
    card, (task, classes) = read_card(folder), _NEEDS[role]
    if card.task != task or not classes <= set(card.classes):
        raise HistosurvError(
            f"models.{role}: `{name}` finds {card.task} ({', '.join(card.classes)}), "
            f"but {task} with {' and '.join(sorted(classes))} are needed."
        )
    return folder


def _settle_device(root: Path, config: Config, on_slurm: bool) -> Device:
    kept = root / "results" / DEVICE_FILE
    if config.device != "auto":
        return config.device
    if kept.is_file():
        return "cuda" if json.loads(kept.read_text())["device"] == "cuda" else "cpu"
    if on_slurm:
        # The node that submits has no GPU, whatever the cluster has.
        resources = subprocess.run(
            ["sinfo", "--noheader", "--format=%G"], capture_output=True, text=True, check=True
        )
        return "cuda" if "gpu" in resources.stdout else "cpu"
    return find_device()
