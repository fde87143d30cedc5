"""The survival stage as the workflow and the command line call it."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from histosurv.clinical.settings import ClinicalSettings
from histosurv.survival.settings import SurvivalSettings


def check_inputs(
    clinical: ClinicalSettings,
    settings: SurvivalSettings,
    root: Path,
    patient_ids: Sequence[str] | None,
    measure_columns: Sequence[str],
    origin: dict[str, Any] | None = None,
) -> list[str]:
    """Raise on any problem that can be seen before the slides are measured; return lines of counts."""
    raise NotImplementedError


def write_folds(
    clinical: ClinicalSettings,
    settings: SurvivalSettings,
    root: Path,
    endpoint: str,
    measures: pd.DataFrame | None,
    out: Path,
) -> None:
    """Write `folds.json` into the folder `out`."""
    raise NotImplementedError


def analyse(
    clinical: ClinicalSettings,
    settings: SurvivalSettings,
    root: Path,
    endpoint: str,
    measures: pd.DataFrame | None,
    origin: dict[str, Any] | None,
    folds: Path,
    out: Path,
    fold_features: Path | None = None,
) -> None:
    """Write the files of docs/survival-files.md into the folder `out`. `folds` is `write_folds`' folder."""
    raise NotImplementedError
