"""Reading a project's inputs. No slide is opened."""

import errno
import json
import os
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from itertools import chain
from pathlib import Path

from histosurv.cohort_sheet.row import SlideRow
from histosurv.cohort_sheet.sheet import read_sheet
from histosurv.config import Config
from histosurv.errors import HistosurvError
from histosurv.models.card import Description, find_model, read_card
from histosurv.models.device import Device, find_device
from histosurv.models.settings import Trained
from histosurv.runs.hashing import hash_file, location
from histosurv.runs.inputs import (
    Inputs,
    ModelInput,
    SlideInput,
    fingerprint,
    hash_model,
    score_files,
    survival_files,
    trained_folder,
)
from histosurv.runs.roles import chosen_models, require_fit, unknown_stains
from histosurv.runs.trainings import PlannedRecipe, Training
from histosurv.tables.problems import Problems

DEVICE_FILE = "device.json"
_REPLACED = ("models", "arrays", "slides", "cohort", "pathomics", "survival", "report")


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
    rows: list[SlideRow] = []
    with reading(problems):
        rows = read_sheet(root / Path(config.slides).expanduser())
    stains = {row.stain for row in rows}
    for fault in unknown_stains(config.models, stains) if rows else []:
        problems.add(fault)
    chosen = {stain: chosen_models(config, stain) for stain in sorted(stains or {"HE"})}
    models, hashes, recipe = {}, {}, None
    for key, choice in dict(one for roles in chosen.values() for one in roles.values()).items():
        with reading(problems):
            models[key] = _model(key, choice, root)
    if "pathomics" in config.analyses and config.pathomics.recipe:
        with reading(problems):
            recipe = PlannedRecipe.read(config.pathomics.recipe, config.pathomics.changes, root)
    of_slides = [(row.annotations, row.training_labels, row.tma_map, row.tma_edits) for row in rows]
    small = [*survival_files(config, root), *score_files(config, root), *filter(None, chain(*of_slides))]
    for path in dict.fromkeys(small):
        with reading(problems):
            hashes[path] = hash_file(path)
            _require_lasting(path, root)
    for link in (root / "results", *(root / "results").glob("*")):
        if link.is_symlink() and not link.exists():
            problems.add(f"{link} is a link to {link.readlink()}, which is not there. Mount it, or make it.")
    cells = chosen.get("HE", {}).get("cells")
    inputs = Inputs(
        root=root,
        config=_on_scale_of(models.get(cells[0]), config) if cells else config,
        device=_settle_device(root, config, on_slurm),
        slides=list(_slides(rows, root, problems)),
        patients=_patients(rows, set(hashes), problems),
        models=models,
        roles={
            stain: {role: key for role, (key, _) in roles.items() if key in models}
            for stain, roles in chosen.items()
        },
        signature_recipe=recipe,
        hashes=hashes,
    )
    for key, model in models.items():
        if rows and model.training and not model.training.data and not inputs.labelled_slides(key):
            problems.add(
                f"models.{key} has nothing to learn from. Name datasets under `data`, or a QuPath file for "
                "some slides in the sheet's `training_labels` column. (`annotations` say what is scored.)"
            )
    return inputs


def _on_scale_of(cell_model: ModelInput | None, config: Config) -> Config:
    """Cell models count unequally, so each has its own constant, unless the config sets one."""
    constant = cell_model and cell_model.description.til_scale_per_mm2
    if not constant or "scale_per_mm2" in config.til.model_fields_set:
        return config
    return config.model_copy(update={"til": config.til.model_copy(update={"scale_per_mm2": constant})})


def _slides(rows: list[SlideRow], root: Path, problems: Problems) -> Iterator[SlideInput]:
    for row in rows:
        with reading(
            problems, f"Mount or mend the path of slide `{row.slide_id}`, or set its `include` to no."
        ):
            yield SlideInput(
                **vars(row), fingerprint=fingerprint(row.path), location=location(row.path, root)
            )
            if row.path.is_dir() or not os.access(row.path, os.R_OK):
                code = errno.EISDIR if row.path.is_dir() else errno.EACCES
                raise OSError(code, os.strerror(code), str(row.path))


def _patients(rows: list[SlideRow], readable: set[Path], problems: Problems) -> list[str]:
    if not any(row.tma_map for row in rows):
        return list(dict.fromkeys(row.patient_id for row in rows))
    from histosurv.arrays.patients import cohort_patients

    with reading(problems):
        return cohort_patients([row for row in rows if not row.tma_map or row.tma_map in readable])
    return []


def _model(key: str, choice: str | Trained, root: Path) -> ModelInput:
    if isinstance(choice, Trained):
        training = Training.read(choice, root)
        folder, description = root / "results" / trained_folder(key), training.planned.recipe.model
        model = ModelInput(folder=folder, description=description, hash=None, training=training)
        if start := training.planned.recipe.start:
            _require_lasting(Path(start), root)
    else:
        folder = find_model(choice, root)
        _require_lasting(folder, root)
        described = read_card(folder).model_dump(include=set(Description.model_fields))
        model = ModelInput(folder=folder, description=Description(**described), hash=hash_model(folder))
    require_fit(key, model.description)
    return model


def _require_lasting(path: Path, root: Path) -> None:
    if any(path.resolve().is_relative_to(folder) for folder in _replaced(root)):
        raise HistosurvError(
            f"{path} is an input, but runs replace the folder that it is in. Copy it elsewhere."
        )


@cache
def _replaced(root: Path) -> list[Path]:
    return [(root / "results" / name).resolve() for name in _REPLACED]


def _settle_device(root: Path, config: Config, on_slurm: bool) -> Device:
    if config.device != "auto":
        return config.device
    # The provenance stands in for a device file that a crash or a full disk left empty.
    for record in (DEVICE_FILE, "provenance/provenance.json"):
        with suppress(FileNotFoundError, ValueError):
            match json.loads((root / "results" / record).read_bytes()):
                case {"device": str(used)} if "cpu" in used or "cuda" in used:
                    return "cuda" if "cuda" in used else "cpu"
    if on_slurm:
        # The node that submits has no GPU, whatever the cluster has.
        resources = subprocess.run(
            ["sinfo", "--noheader", "--format=%G"], capture_output=True, text=True, check=True
        )
        return "cuda" if "gpu" in resources.stdout else "cpu"
    return find_device()
