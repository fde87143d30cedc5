"""Made-up slides and patients, with their results laid out as the report finds them."""

import io
import json

import numpy as np
import pandas as pd
from PIL import Image

from histosurv.clinical.settings import ClinicalSettings
from histosurv.config import Config
from histosurv.measures import columns, palette
from histosurv.measures.til_scale import til_score
from histosurv.survival import stage
from histosurv.survival.settings import SurvivalSettings

MARKER = "../$\\frac$ <script>alert(3)</script>"
LEVELS = ["_µm² ≥ 1", "<script>'&amp;", "=2+2"]

CARD = {
    "hash": "5f2c" * 16,
    "mpp": 0.5,
    "architecture": "ResNet-18 U-Net",
    "data": [{"name": "tiles", "credit": "Made up", "licence": "CC0"}],
    "measured": {"tiles": {"dice_tumor": 0.75}},
}
PROVENANCE = {
    "format": 1,
    "histosurv": "0.1.0",
    "versions": {"numpy": "2.4.6"},
    "simulated": False,
    "device": "cpu",
    "precision": "int8",
    "config": Config().deciding()
    | {
        "til": Config().til.model_dump() | {"margin_um": 125.0, "min_tumor_mm2": 0.02},
        "qc": {"exclude": ["ink", "blur"]},
    },
    "models": {
        "tissue": CARD
        | {"name": "tissue", "task": "regions", "licence": "CC BY-NC 4.0", "commercial_use": False},
        "cells": CARD | {"name": "cells", "task": "cells", "licence": "Apache-2.0", "commercial_use": True},
    },
    "roles": {"HE": {"tissue": "tissue", "cells": "cells"}},
    "slides": {},
}


def slide_table(n):
    rng = np.random.default_rng(0)
    density = rng.lognormal(6.5, 0.8, n)
    score = til_score(density, 5000)
    tissue = rng.uniform(20, 200, n)
    return pd.DataFrame(
        {
            "slide_id": [f"S{i}" for i in range(n)],
            "patient_id": [f"P{i}" for i in range(n)],
            "status": "ok",
            "stain": "HE",
            "pooled": True,
            "scanner": "Aperio",
            "mpp": 0.5,
            "tissue_mm2": tissue,
            "measured_mm2": tissue,
            "tumor_mm2": tissue * 0.3,
            "stroma_mm2": tissue * 0.2,
            "til_density": density,
            "til_score": score,
            "til_score_low": score * 0.8,
            "til_score_high": score * 1.2,
            "tumor_til_density": density * 0.1,
        }
        | dict.fromkeys(["reason", "specimen", "preparation", "pool_note", "til_note", "qc_flags"], "")
        | {"annotations": "", "tma_map": "", "overlay": "til"}
        | {f"{kind}_mm2": rng.uniform(0, 1, n) for kind in ("ink", "blur", "fold", "unreadable", "excluded")}
        | {f"color_{axis}": rng.normal(mean, 3, n) for axis, mean in {"l": 65, "a": 20, "b": -12}.items()}
    )


def _noise_jpeg(side):
    """Noise compresses worse than tissue does, so it is the hard case for the page's size."""
    pixels = np.random.default_rng(0).integers(120, 255, (side * 3 // 4, side, 3), dtype=np.uint8)
    jpeg = io.BytesIO()
    Image.fromarray(pixels).save(jpeg, "JPEG", quality=85)
    return jpeg.getvalue()


def _typed(table, types):
    texts = {name: "" for name, kind in types.items() if kind == "str"}
    return (
        table.reindex(columns=list(types))
        .astype(object)
        .where(pd.notna, None)
        .astype(dict.fromkeys(texts, "string"))
        .fillna(texts)
        .astype(types)
    )


def write_results(results, slides, overlay_px=400, cores=None, **provenance):
    """Each whole slide, and each of `cores`, is all that its patient has of its stain."""
    provenance = PROVENANCE | provenance
    project = provenance["config"]["analyses"], provenance["roles"]
    slides = _typed(slides, columns.slide_types(*project))
    cores = _typed(pd.DataFrame() if cores is None else cores, columns.core_types(*project))
    measured = slides[slides["status"] == "ok"]
    parts = [row for table in (slides, cores) for row in table.to_dict("records") if row["patient_id"]]
    by_stain = _typed(pd.DataFrame(parts).assign(slides=1, cores=0), columns.patient_stain_types(*project))
    tables = {
        "slides": slides,
        "cores": cores,
        "patient_stains": by_stain,
        "patients": by_stain.drop_duplicates("patient_id"),
    }
    (results / "cohort").mkdir(parents=True)
    for name, table in tables.items():
        table.to_parquet(results / "cohort" / f"{name}.parquet")
    (results / "provenance").mkdir()
    (results / "provenance" / "provenance.json").write_text(json.dumps(provenance))
    pictures = {"overlay.jpg": _noise_jpeg(overlay_px), "thumbnail.jpg": _noise_jpeg(320)}
    pictures |= dict.fromkeys([palette.HEAT_MAP, palette.DAB_DETAIL, "overlay_ratios.jpg"], _noise_jpeg(120))
    for slide_id in measured["slide_id"]:
        (results / "slides" / slide_id).mkdir(parents=True)
        for name, jpeg in pictures.items():
            (results / "slides" / slide_id / name).write_bytes(jpeg)
    return results


def patient_table(n=150, effect=-0.6, features=0):
    """`effect` is the log hazard ratio of doubling til_density. Stage matters too, and age does not."""
    rng = np.random.default_rng(1)
    density, level = rng.lognormal(6.5, 0.8, n).round(1), rng.integers(0, 3, n)
    death = rng.exponential(1500 / np.exp(effect * np.log2(density / 665) + 0.4 * (level - 1)))
    leaving = rng.uniform(300, 3000, n)
    return pd.DataFrame(
        {
            "patient_id": [f"P{i}" for i in range(n)],
            "days": np.ceil(np.minimum(death, leaving)),
            "died": (death < leaving) * 1,
            "til_density": density,
            "age": rng.integers(35, 90, n),
            "stage": np.array(["I", "II", "III"])[level],
        }
        | {f"f_{i}": rng.normal(size=n) for i in range(features)}
    )


def analyse(table, folder, endpoint="overall", **survival):
    """Runs the real survival stage, so that the report is tested on the files that it will meet."""
    folder.mkdir(parents=True)
    table.to_csv(folder / "input.csv", index=False)
    clinical = ClinicalSettings(path=["input.csv"], endpoints={endpoint: {"time": "days", "event": "died"}})
    settings = SurvivalSettings(**{"repeats": 1, "horizons_years": [1, 3]} | survival)
    stage.write_folds(clinical, settings, folder, endpoint, None, folder)
    stage.analyse(clinical, settings, folder, endpoint, None, None, folder, folder)
    return folder
