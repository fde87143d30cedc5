"""The demo project: patients whose drawn lymphocyte density lowers their hazard."""

from pathlib import Path

import numpy as np
import pandas as pd
import tifffile

from histosurv.config import CONFIG, read_config
from histosurv.demo.drawing import MPP, draw_section
from histosurv.demo.microarray import draw_microarray
from histosurv.errors import HistosurvError
from histosurv.measures.settings import TilSettings
from histosurv.measures.til_scale import til_score
from histosurv.new_project import SHEET, config_text, whole_or_nothing
from histosurv.pathomics.settings import PathomicsSettings
from histosurv.tables.write import write_csv

_SHAPE = (1280, 1536)
_DENSITY_RANGE_PER_MM2 = (250, 7000)
_HAZARD_RATIO_PER_DOUBLING = 0.55
_HAZARD_RATIO_PER_YEAR_OF_AGE = 1.03
_DEATHS_A_YEAR = 0.25
# Fewer patients cannot teach a signature.
_FULL_FROM, _MOST_CORES = 30, 47
_MARKERS = "til_score, til_density, ratio_tumor_stroma, ratio_immune_core_cd3, dab_cells_per_mm2_cd3"
_IHC_MODEL = """\
  # H&E gets its ratios from the shipped model. For CD3 the run trains a small one, on the outlined cores.
  patches:
    HE: patch-tissue
    CD3:
      recipe: ihc-tissue
      set:
        pretrained: null
        model: {mpp: 0.5, max_mpp: 1.0, patch_px: 64, architecture: {stages: 2}}
        method: adamw
        learning_rate: 0.002
        steps: 120
        batch: 24

grades:
  # The drawn sections are smaller than the usual field of 1 mm.
  field_um: 250
"""


def write_demo(folder: Path, patients: int) -> None:
    """An earlier demo in `folder` is left as it is, so that running it again does nothing."""
    if (folder / CONFIG).is_file() and read_config(folder).simulated:
        return
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise HistosurvError(f"{folder} is not empty. Give the demo a new folder.")
    print(f"Drawing the slides of {patients} simulated patients.", flush=True)
    with whole_or_nothing(folder):
        _write_cohort(folder, patients)


def _write_cohort(folder: Path, patients: int) -> None:
    (folder / "slides").mkdir()
    rng = np.random.default_rng(0)
    ids = [f"sim-{number + 1:02}" for number in range(patients)]
    wanted = rng.permutation(np.geomspace(*_DENSITY_RANGE_PER_MM2, patients))
    drawn = np.array(
        [
            _write_slide(folder / "slides" / f"{name}.tif", one, seed)
            for seed, (name, one) in enumerate(zip(ids, wanted, strict=True))
        ]
    )
    sheet = pd.DataFrame({"slide_id": ids, "patient_id": ids, "path": [f"slides/{n}.tif" for n in ids]})
    truth = pd.DataFrame({"patient_id": ids, "drawn_density": drawn.round()})
    truth["drawn_til_score"] = til_score(drawn, TilSettings().scale_per_mm2).round(1)
    outcome, more = {"time": "time_days", "event": "event"}, {}
    if patients >= _FULL_FROM:
        array, truth["drawn_immune_share"] = _write_microarray(folder, ids[:_MOST_CORES], drawn[:_MOST_CORES])
        sheet = pd.concat([sheet.assign(stain="HE"), pd.DataFrame([array])]).fillna("")
        more = {"analyses": "til, ratios, pathomics", "models": _IHC_MODEL}
    write_csv(sheet, folder / SHEET)
    write_csv(truth, folder / "truth.csv")
    follow_up = _follow_up(ids, drawn, rng)
    write_csv(follow_up, folder / "clinical.csv")
    text = config_text(["clinical.csv"], outcome, ["age"], True, **more)
    if more:
        text += f"  # Without this list, every ratio of every stain is tested.\n  markers: [{_MARKERS}]\n"
        text += _horizon(follow_up["time_days"] / 365.25)
    (folder / CONFIG).write_text(text, "utf-8")


def _horizon(years: pd.Series) -> str:
    """The signature needs survivors in every fold, and a small cohort may have too few at the usual time."""
    if (years > PathomicsSettings().horizon_years).sum() >= _FULL_FROM // 2:
        return ""
    return f"\npathomics:\n  horizon_years: {years.median():.2f}\n"


def _write_microarray(folder: Path, ids: list[str], density: np.ndarray) -> tuple[dict[str, str], pd.Series]:
    """Returns its row of the sheet, and the share of each core that was drawn as immune cells."""
    array = draw_microarray(ids, (0.4 * np.sqrt(density / _DENSITY_RANGE_PER_MM2[1])).tolist())
    row = {
        "slide_id": "array-cd3",
        "path": "slides/array-cd3.tif",
        "stain": "CD3",
        "tma_map": "array-map.csv",
        "tma_orientation": "top-left",
        "training_labels": "array-outlines.geojson",
    }
    _write_scan(folder / row["path"], array.pixels)
    write_csv(array.core_map, folder / row["tma_map"])
    array.write_outlines(folder / row["training_labels"])
    return row, pd.Series(array.immune_shares).round(4)


def _write_slide(path: Path, density: float, seed: int) -> float:
    """Returns the lymphocytes per mm² of stroma that were really drawn."""
    section = draw_section(_SHAPE, density, np.random.default_rng([1, seed]))
    _write_scan(path, section.pixels)
    return len(section.lymphocytes) / (section.stroma.sum() * MPP**2 / 1e6)


def _write_scan(path: Path, pixels: np.ndarray) -> None:
    scale = (1e4 / MPP, 1e4 / MPP)
    tifffile.imwrite(
        path, pixels, tile=(256, 256), compression="jpeg", resolution=scale, resolutionunit="CENTIMETER"
    )


def _follow_up(ids: list[str], density: np.ndarray, rng: np.random.Generator) -> pd.DataFrame:
    age = rng.normal(62, 9, len(ids)).round()
    doublings = np.log2((density + 1) / np.median(density))
    hazard = (
        _DEATHS_A_YEAR * _HAZARD_RATIO_PER_DOUBLING**doublings * _HAZARD_RATIO_PER_YEAR_OF_AGE ** (age - 62)
    )
    death, last_seen = rng.exponential(1 / hazard), rng.uniform(4, 9, len(ids))
    days = np.ceil(365.25 * np.minimum(death, last_seen)).astype(int)
    return pd.DataFrame(
        {
            "patient_id": ids,
            "time_days": days,
            "event": (death < last_seen).astype(int),
            "age": age.astype(int),
        }
    )
