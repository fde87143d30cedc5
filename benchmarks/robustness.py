"""How far a real mosaic's TIL density moves when only its scan changes."""

import argparse
import tempfile
from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
import tifffile
from measuring import HISTOSURV, measure


def restained(pixels: np.ndarray, haematoxylin: float, eosin: float, rest: float = 1) -> np.ndarray:
    stains = np.array([[0.65, 0.70, 0.29], [0.07, 0.99, 0.11], [-0.21, -0.05, 0.59]]).T
    mixing = stains @ np.diag([haematoxylin, eosin, rest]) @ np.linalg.inv(stains)
    density = cv2.transform(-np.log((pixels + np.float32(1)) / 256), mixing)
    return np.clip(256 * np.exp(-density) - 0.5, 0, 255).astype(np.uint8)


def scaled(factor: float) -> Callable[[np.ndarray], np.ndarray]:
    how = cv2.INTER_AREA if factor < 1 else cv2.INTER_CUBIC
    return lambda pixels: cv2.resize(pixels, None, fx=factor, fy=factor, interpolation=how)


CHANGES: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "unchanged": np.copy,
    "mirrored": np.fliplr,
    "JPEG quality 70": np.copy,
    "haematoxylin +20%, eosin -20%": lambda pixels: restained(pixels, 1.2, 0.8),
    "haematoxylin -20%, eosin +20%": lambda pixels: restained(pixels, 0.8, 1.2),
    "0.55 times the stain": lambda pixels: restained(pixels, 0.55, 0.55, 0.55),
    "1.4 times the stain": lambda pixels: restained(pixels, 1.4, 1.4, 1.4),
    "0.25 µm per pixel": scaled(2),
    "1.0 µm per pixel": scaled(0.5),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of public test data")
    folder = parser.parse_args().data / "data" / "labelled" / "brca-m2c"
    images = [
        cv2.imread(str(folder / name))
        for name in pd.read_csv(folder / "index.csv").query("split == 'test'").image
    ]
    pieces = [image[:448, :448, ::-1] for image in images if min(image.shape[:2]) >= 448]
    mosaic = np.vstack([np.hstack(pieces[start : start + 5]) for start in range(0, len(pieces) - 4, 5)])
    with tempfile.TemporaryDirectory() as scratch:
        project, rows = Path(scratch), []
        for number, (name, change) in enumerate(CHANGES.items()):
            pixels, quality = change(mosaic), {"level": 70 if "JPEG" in name else 95}
            tifffile.imwrite(
                project / f"{number}.tif",
                pixels,
                tile=(256, 256),
                compression="jpeg",
                compressionargs=quality,
            )
            rows.append(
                {
                    "slide_id": number,
                    "patient_id": name,
                    "path": f"{number}.tif",
                    "mpp": 0.5 * len(mosaic) / len(pixels),
                }
            )
        pd.DataFrame(rows).to_csv(project / "slides.csv", index=False)
        (project / "config.yaml").write_text("device: cpu\n")
        measure(*HISTOSURV, "run", project)
        slides = pd.read_parquet(project / "results" / "cohort" / "slides.parquet").set_index("patient_id")
    figures = slides[["til_density", "stroma_mm2", "lymphocytes"]].astype(float)
    print(f"{slides['tissue_mm2'].iloc[0]:.2f} mm² of tissue; change in per cent:")
    print((100 * (figures / figures.iloc[0] - 1)).round(1))


if __name__ == "__main__":
    main()
