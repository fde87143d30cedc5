"""The demo project: patients whose drawn lymphocyte density lowers their hazard."""

from pathlib import Path

import numpy as np
import pandas as pd
import tifffile

from histosurv.config import CONFIG, read_config
from histosurv.demo.drawing import MPP, draw_section
from histosurv.errors import HistosurvError
from histosurv.new_project import SHEET, config_text
from histosurv.tables.write import write_csv

_SHAPE = (1280, 1536)
_DENSITY_RANGE_PER_MM2 = (250, 7000)
_HAZARD_RATIO_PER_DOUBLING = 0.55
_HAZARD_RATIO_PER_YEAR_OF_AGE = 1.03
_DEATHS_A_YEAR = 0.25


def write_demo(folder: Path, patients: int) -> None:
    """An earlier demo in `folder` is left as it is, so that running it again does nothing."""
    if (folder / CONFIG).is_file() and read_config(folder).simulated:
        return
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise HistosurvError(f"{folder} is not empty. Give the demo a new folder.")
    print(f"Drawing the slides of {patients} simulated patients.", flush=True)
    (folder / "slides").mkdir(parents=True)
    rng = np.random.default_rng(0)
    ids = [f"sim-{number + 1:02}" for number in range(patients)]
    wanted = rng.permutation(np.geomspace(*_DENSITY_RANGE_PER_MM2, patients))
    drawn = np.array(
        [
            _write_slide(folder / "slides" / f"{name}.tif", one, seed)
            for seed, (name, one) in enumerate(zip(ids, wanted, strict=True))
        ]
    )
    write_csv(
        pd.DataFrame({"slide_id": ids, "patient_id": ids, "path": [f"slides/{n}.tif" for n in ids]}),
        folder / SHEET,
    )
    write_csv(pd.DataFrame({"patient_id": ids, "drawn_density": drawn.round()}), folder / "truth.csv")
    write_csv(_follow_up(ids, drawn, rng), folder / "clinical.csv")
    text = config_text(["clinical.csv"], {"time": "time_days", "event": "event"}, ["age"], simulated=True)
    (folder / CONFIG).write_text(text, "utf-8")


def _write_slide(path: Path, density: float, seed: int) -> float:
    """Returns the lymphocytes per mm² of stroma that were really drawn."""
    section = draw_section(_SHAPE, density, np.random.default_rng([1, seed]))
    scale = (1e4 / MPP, 1e4 / MPP)
    tifffile.imwrite(
        path,
        section.pixels,
        tile=(256, 256),
        compression="jpeg",
        resolution=scale,
        resolutionunit="CENTIMETER",
    )
    return len(section.lymphocytes) / (section.stroma.sum() * MPP**2 / 1e6)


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
