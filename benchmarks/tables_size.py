"""CPU time and peak memory of reading a wide clinical table and a long slide sheet."""

import argparse
import resource
import tempfile
import time
from pathlib import Path

import numpy as np

from histosurv.clinical.cohort import read_clinical
from histosurv.clinical.settings import ClinicalSettings
from histosurv.cohort_sheet.sheet import read_sheet


def write_inputs(folder: Path, patients: int, features: int) -> None:
    random = np.random.default_rng(0)
    with (folder / "clinical.csv").open("w") as file:
        print("patient_id,days,dead", *(f"f{number}" for number in range(features)), sep=",", file=file)
        for number in range(patients):
            values = ",".join(f"{value:.6f}" for value in random.normal(size=features).tolist())
            print(f"p{number},{random.integers(1, 4000)},{number % 2},{values}", file=file)
    rows = (f"s{number},p{number // 2},scans/s{number}.svs,yes,H&E,0.25\n" for number in range(patients))
    (folder / "slides.csv").write_text("slide_id,patient_id,path,include,stain,mpp\n" + "".join(rows))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--patients", type=int, default=5000)
    parser.add_argument("--features", type=int, default=2000)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_inputs(folder, options.patients, options.features)
        start = time.process_time()
        slides = read_sheet(folder / "slides.csv")
        print(f"slide sheet, {len(slides):,} rows: {time.process_time() - start:.2f} s")
        start = time.process_time()
        settings = ClinicalSettings(path=["clinical.csv"], time=["days"], event="dead")
        shape = read_clinical(settings, folder, ["f*"]).variables.shape
        seconds = time.process_time() - start
    peak_gb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
    print(f"clinical table, {shape[0]:,} x {shape[1]:,}: {seconds:.1f} s, {peak_gb:.2f} GB")


if __name__ == "__main__":
    main()
