"""The TIL score's scale, refitted to a cohort's own pathologists. See docs/agreement.md."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from histosurv.measures.til_scale import fit_constant, til_score

REFIT = "til_scale.json"
FOLDS = 10


@dataclass(frozen=True)
class Refit:
    scale_per_mm2: float | None
    patients: int
    note: str = ""
    """Why there is no constant."""


def refit_scale(cases: pd.DataFrame) -> tuple[Refit, pd.Series]:
    """`cases` has `patient_id`, `til_density` and `reading`.

    Also returns each case's score on a scale that was fitted without its patient.
    """
    cases = cases.dropna(subset=["til_density", "reading"])
    numbers, patients = pd.factorize(cases["patient_id"], sort=True)
    held_out = pd.Series(np.nan, cases.index, name="til_score")
    if len(patients) < FOLDS:
        note = f"that needs {FOLDS} patients with both scores, and there are {len(patients)}"
        return Refit(None, len(patients), note), held_out
    density, readings = cases[["til_density", "reading"]].to_numpy(float).T
    folds, unfit = numbers % FOLDS, "no plausible constant fits the pathologists' scores"
    for fold in range(FOLDS):
        constant = fit_constant(density[folds != fold], readings[folds != fold])
        if constant is None:
            return Refit(None, len(patients), unfit), held_out
        held_out[folds == fold] = til_score(density[folds == fold], constant)
    constant = fit_constant(density, readings)
    return Refit(constant, len(patients), "" if constant else unfit), held_out


def rescored(table: pd.DataFrame, constant: float) -> pd.DataFrame:
    """With each stain's score and interval on this scale."""
    scores = [name for name in table.columns if name.startswith("til_score")]
    return table.assign(
        **{name: til_score(table[name.replace("score", "density", 1)], constant) for name in scores}
    )


def write_refit(refit: Refit, folder: Path) -> None:
    (folder / REFIT).write_text(json.dumps({"format": 1, **asdict(refit)}), "utf-8")


def read_refit(folder: Path) -> Refit | None:
    """From the cohort's folder. None where no refit was asked for."""
    if not (folder / REFIT).is_file():
        return None
    stored = json.loads((folder / REFIT).read_bytes())
    return Refit(stored["scale_per_mm2"], stored["patients"], stored["note"])
