"""Whether a microarray's tissue ratios follow the truth, through the whole workflow.

python benchmarks/array_ratios.py KATHER2016 OUT [--cores 24]

Each core is a mosaic of test patches in shares of its own. The mosaic starts at a random offset, so that the
model's patches straddle its pieces. Pieces of one class lie together, as in tissue.
"""

import argparse
import subprocess
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
import tifffile
from measuring import HISTOSURV
from PIL import Image

MPP, PIECE_PX, PIECES, PITCH_PX, ACROSS = 0.495, 150, 14, 2500, 6
CORE_PX = (PIECES - 1) * PIECE_PX
LABELS = {
    "tumor": ["tumor"],
    "stroma": ["stroma", "complex_stroma"],
    "immune": ["lymphocytes"],
    "necrosis": ["debris"],
    "other": ["mucosa"],
}
MEAN_SHARES = np.array([0.3, 0.28, 0.2, 0.14, 0.08])
RATIOS = ["immune_tumor", "immune_stroma", "immune_necrosis", "tumor_stroma"]
RATIOS += ["stroma_core", "immune_core", "tumor_core"]


def draw_core(files: list[list[Path]], rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """A square of pixels, and each pixel's tissue."""
    field = cv2.GaussianBlur(rng.normal(size=(PIECES, PIECES)), (0, 0), 2.5)
    ranks = (field.argsort(axis=None).argsort().reshape(field.shape) + 0.5) / field.size
    shares, order = rng.dirichlet(10 * MEAN_SHARES), rng.permutation(len(LABELS))
    tissues = order[np.searchsorted(shares[order].cumsum(), ranks)]
    pixels = np.vstack([np.hstack([Image.open(rng.choice(files[one])) for one in row]) for row in tissues])
    top, left = rng.integers(PIECE_PX, size=2)
    box = np.s_[top : top + CORE_PX, left : left + CORE_PX]
    return pixels[box], tissues.repeat(PIECE_PX, 0).repeat(PIECE_PX, 1)[box]


def write_array(dataset: Path, project: Path, cores: int) -> pd.DataFrame:
    """Returns each patient's true areas."""
    index = pd.read_csv(dataset / "index.csv").query("split == 'test'")
    files = [[dataset / name for name in index["image"][index["label"].isin(own)]] for own in LABELS.values()]
    rng, rows = np.random.default_rng(0), -(-cores // ACROSS)
    slide = np.full((rows * PITCH_PX + 500, ACROSS * PITCH_PX + 500, 3), 243, np.uint8)
    radius = CORE_PX // 2
    disc = cv2.circle(np.zeros((CORE_PX,) * 2, np.uint8), (radius, radius), radius, 1, cv2.FILLED) > 0
    truth, places = {}, []
    for number in range(cores):
        pixels, tissues = draw_core(files, rng)
        row, column = divmod(number, ACROSS)
        top, left = np.array([row, column]) * PITCH_PX + rng.integers(450, 600, 2)
        slide[top : top + CORE_PX, left : left + CORE_PX][disc] = pixels[disc]
        truth[f"P{number}"] = np.bincount(tissues[disc], minlength=len(LABELS))
        places.append({"row": row + 1, "column": column + 1, "patient_id": f"P{number}"})
    scale = {"resolution": (1e4 / MPP,) * 2, "resolutionunit": "CENTIMETER"}
    tifffile.imwrite(project / "array.tif", slide, tile=(256, 256), compression="jpeg", **scale)
    pd.DataFrame(places).to_csv(project / "map.csv", index=False)
    sheet = "slide_id,patient_id,path,tma_map,tma_orientation\narray,,array.tif,map.csv,top-left\n"
    (project / "slides.csv").write_text(sheet)
    (project / "config.yaml").write_text(
        "device: cpu\nanalyses: [ratios]\nmodels: {patches: patch-tissue-open}\n"
    )
    return pd.DataFrame(truth, index=list(LABELS)).T.assign(core=disc.sum())


def compare(truth: pd.DataFrame, patients: pd.DataFrame) -> pd.DataFrame:
    rows = {}
    for name in RATIOS:
        part, whole = name.split("_")
        pair = pd.DataFrame({"true": truth[part] / truth[whole], "found": patients[f"ratio_{name}"]})
        pair = pair[np.isfinite(pair).all(axis=1)]
        rows[name] = {
            "cores": len(pair),
            "spearman": pair.corr("spearman").iloc[0, 1],
            "median found / true": (pair["found"] / pair["true"]).median(),
        }
    return pd.DataFrame(rows).T


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--cores", type=int, default=24)
    given = parser.parse_args()
    given.out.mkdir(parents=True)
    truth = write_array(given.dataset, given.out, given.cores)
    truth.to_csv(given.out / "truth.csv")
    subprocess.run([*HISTOSURV, "run", str(given.out), "--cores", "1"], check=True)
    patients = pd.read_parquet(given.out / "results" / "cohort" / "patients.parquet").set_index("patient_id")
    print(compare(truth, patients).round(2).to_string())


if __name__ == "__main__":
    main()
