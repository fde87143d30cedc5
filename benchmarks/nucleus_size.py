"""How often the check of a slide's scale refuses H&E images, at their true µm/px and at half and twice it.

python benchmarks/nucleus_size.py DATASET...

A case is a patient's images, or one image where patients are unknown. Test splits are left out.
"""

import math
import sys
from collections.abc import Iterator
from itertools import batched, product
from pathlib import Path

import cv2
import numpy as np
import pandas as pd

from histosurv.measures.nucleus_size import MOST_WINDOWS, USUAL_UM, WINDOW_UM, nucleus_width

FACTORS = {"true": 1, "halved": 0.5, "doubled": 2}


def windows(images: list[np.ndarray], mpp: float) -> list[np.ndarray]:
    side = round(WINDOW_UM / mpp)
    cut = [
        image[top : top + side, left : left + side]
        for image in images
        for top, left in product(*(range(0, length, side) for length in image.shape[:2]))
    ]
    cut = [window for window in cut if math.prod(window.shape[:2]) > 0.6 * side**2]
    return [cut[index] for index in np.linspace(0, len(cut) - 1, min(len(cut), MOST_WINDOWS)).astype(int)]


def cases(folder: Path) -> Iterator[tuple[list[np.ndarray], float]]:
    index = pd.read_csv(folder / "index.csv").query("split != 'test'")
    for _, rows in index.groupby([name for name in ("patient", "label") if name in index] or "image"):
        images = [cv2.imread(str(folder / name), cv2.IMREAD_COLOR_RGB) for name in rows["image"][:216]]
        mpp = rows["mpp"].median()
        if len({image.shape for image in images}) == 1 and len(images[0]) * mpp < 0.75 * WINDOW_UM:
            # Small patches are laid side by side.
            strips = [np.hstack(six) for six in batched(images, 6, strict=False) if len(six) == 6]
            images = [np.vstack(strips)] if strips else []
        yield images, mpp


if __name__ == "__main__":
    print("set, cases, then for each scale: judged / refused; the true widths' range")
    for folder in map(Path, sys.argv[1:]):
        widths = pd.DataFrame(
            [
                {name: nucleus_width(windows(images, k * mpp), k * mpp) for name, k in FACTORS.items()}
                for images, mpp in cases(folder)
            ],
            dtype=float,
        )
        refused = (widths < USUAL_UM[0]) | (widths > USUAL_UM[1])
        counts = [f"{name} {widths[name].count()} / {refused[name].sum()}" for name in FACTORS]
        span = f"{widths['true'].min():.1f} to {widths['true'].max():.1f} µm"
        print(folder.name, len(widths), *counts, span, sep=", ", flush=True)
