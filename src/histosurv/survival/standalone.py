"""The survival stage on any table, outside a project."""

import json
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

from histosurv.clinical.settings import ClinicalSettings
from histosurv.errors import HistosurvError
from histosurv.survival.frozen import FrozenModel
from histosurv.survival.out_folder import replacing_results
from histosurv.survival.predictions import prediction_table
from histosurv.survival.results import COLUMNS
from histosurv.survival.settings import SurvivalSettings
from histosurv.survival.stage import analyse, check_inputs, write_folds
from histosurv.survival.wording import listed


def analyse_tables(
    clinical: ClinicalSettings, settings: SurvivalSettings, out: Path, draw: Callable[[Path], None]
) -> list[str]:
    """Analyse every endpoint into `out`, or with several into a subfolder each. Returns lines to print."""
    root, endpoints = Path(), clinical.endpoint_names()
    check_inputs(clinical, settings, root, None, [])
    folders = {name: Path(name if len(endpoints) > 1 else "") for name in endpoints}
    files = ["summary.json", "report.html", *(f"{name}.csv" for name in COLUMNS)]
    expected = [(folder / name).as_posix() for folder in folders.values() for name in files]
    lines = []
    with replacing_results(out, expected, [*map(Path, [*clinical.path, *settings.input_files()])]) as staged:
        for endpoint, folder in folders.items():
            with TemporaryDirectory() as folds:
                write_folds(clinical, settings, root, endpoint, None, Path(folds))
                analyse(clinical, settings, root, endpoint, None, None, Path(folds), staged / folder)
            draw(staged / folder)
            lines += [*_digest(staged / folder), f"Report: {out / folder / 'report.html'}"]
    return lines


def _digest(folder: Path) -> list[str]:
    summary = json.loads((folder / "summary.json").read_bytes())
    declined = [f"Declined: {one['analysis']}: {one['reason']}" for one in summary["declined"]]
    return [
        f"{summary['endpoint']}: {summary['patients']} patients, {summary['events']} events",
        *(f"Left out: {len(ids)} ({reason})" for reason, ids in summary["left_out"].items()),
        *(f"Note: {note}" for note in summary["notes"]),
        *(f"Warning: {warning}" for warning in summary["warnings"]),
        *declined[:10],
        *([f"Declined: {len(declined) - 10} more, listed in the report"] if len(declined) > 10 else []),
    ]


def predict_patients(
    frozen: FrozenModel, clinical: ClinicalSettings, horizons: list[float], model: str | None
) -> pd.DataFrame:
    """One row for each patient of the table, in its order, by the primary model unless another is named."""
    pipeline = frozen.pipeline
    names = [name for name, one in pipeline.models.items() if one.terms]
    chosen = next((name for name in names if name == (model or pipeline.primary())), None)
    if chosen is None:
        raise HistosurvError(f"--model: this file has no model `{model}`. It has {listed([*names])}.")
    needed = frozen.model_copy(update={"pipeline": pipeline.only(chosen)})
    columns = [*needed.pipeline.inputs().names, *pipeline.strata]
    table = needed.conform(needed.read_inputs(clinical, Path(), columns))
    predictions = prediction_table(needed.pipeline, table, horizons, pipeline.primary())
    return predictions[predictions["model"] == chosen]
