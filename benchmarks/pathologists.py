"""The TIL score against pathologists' scores of the HTT regions, each run as a slide."""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import tifffile
import yaml
from measuring import HISTOSURV, measure
from PIL import Image

from histosurv.measures.til_scale import fit_constant, til_score


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of public test data")
    parser.add_argument("--tissue", default="tissue")
    parser.add_argument("--cells", default="cells")
    given = parser.parse_args()
    folder = given.data / "data" / "labelled" / "htt"
    regions = pd.read_csv(folder / "index.csv")
    regions.index = pd.Index([Path(name).stem for name in regions["image"]], name="slide_id")
    with tempfile.TemporaryDirectory() as scratch:
        project = Path(scratch)
        for name, image in regions["image"].items():
            tifffile.imwrite(project / f"{name}.tif", np.asarray(Image.open(folder / image)), tile=(128, 128))
        regions[["mpp"]].assign(patient_id=regions.index, path=regions.index + ".tif").to_csv(
            project / "slides.csv"
        )
        config = {"device": "cpu", "models": {"tissue": given.tissue, "cells": given.cells}}
        (project / "config.yaml").write_text(yaml.safe_dump(config))
        measure(*HISTOSURV, "run", project)
        slides = pd.read_parquet(project / "results" / "cohort" / "slides.parquet").set_index("slide_id")
    slides["pathologists"] = regions["til_score"]
    slides["why"] = slides["reason"] + slides["til_note"].where(slides["til_score"].isna()).fillna("")
    columns = [
        "pathologists",
        "til_score",
        "til_density",
        "tumor_mm2",
        "stroma_mm2",
        "model_uncertainty",
        "why",
    ]
    print(slides[columns].sort_values("pathologists").round(3).to_string())

    scored = slides.dropna(subset="til_density")
    density, readings = scored["til_density"], scored["pathologists"]
    errors = [
        abs(til_score(density[name], fit_constant(density.drop(name), readings.drop(name))) - readings[name])
        for name in scored.index
    ]
    print(f"{len(scored)} of {len(slides)} scored; Spearman {density.corr(readings, 'spearman'):.3f}")
    print(f"Mean error, with each region left out of the scale's fit: {np.mean(errors):.1f} points")
    print(f"The scale's constant, fitted to all: {fit_constant(density, readings):g} per mm²")


if __name__ == "__main__":
    main()
