"""Time and memory of `histosurv survival` on 1,000 patients × 206 columns, report included.

python benchmarks/survival_speed.py
"""

import os
import subprocess
import sys
import time
import timeit
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
from lifelines import CoxPHFitter
from survival_simulation import cohort

from histosurv.survival.cox import fit_cox

HISTOSURV = Path(sys.executable).with_name("histosurv")


def run(folder: Path, role: str) -> None:
    command = [HISTOSURV, "survival", folder / "table.csv", "--out", folder / role, "--time", "time"]
    command += ["--event", "event", f"--{role}", "f_*", "--covariates", "age,stage"]
    start = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit("histosurv survival failed")
    seconds = (
        f"{usage.ru_utime + usage.ru_stime:.0f} CPU-seconds, {time.perf_counter() - start:.0f} s of wall time"
    )
    print(f"206 {role}: {seconds}, {usage.ru_maxrss / 1024:.0f} MB", flush=True)


if __name__ == "__main__":
    table, outcomes = cohort(1000, 208, [0.5, -0.5, 0.3], 0)
    follow_up = {"time": outcomes.time, "event": outcomes.event * 1}
    few = table.iloc[:, :8]
    fits = {
        "histosurv": lambda: fit_cox(few.to_numpy(), outcomes),
        "lifelines": lambda: CoxPHFitter().fit(few.assign(**follow_up), "time", "event"),
    }
    for name, fit in fits.items():
        best = min(timeit.repeat(fit, timer=time.process_time, number=1, repeat=5))
        print(f"One Cox fit of 8 terms, {name}: {1000 * best:.1f} ms")
    age, stage = 62 + 9 * table.pop("f_206"), table.pop("f_207").gt(0).map({False: "I", True: "II"})
    with TemporaryDirectory() as scratch:
        columns = pd.DataFrame({"age": age, "stage": stage} | follow_up)
        table.join(columns).to_csv(Path(scratch, "table.csv"), index_label="patient_id")
        for role in ("features", "markers"):
            run(Path(scratch), role)
