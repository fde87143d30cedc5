"""A model that histosurv 0.2.0 fitted to a simulated cohort, and what that version predicted with it."""

import subprocess
import sys
from pathlib import Path

import pandas as pd

STORED = Path(__file__).with_name("stored_0.2.0")


def test_it_predicts_what_it_did_and_needs_no_lifelines(tmp_path):
    code = "import sys; sys.modules['lifelines'] = None; from histosurv.cli import main; main()"
    arguments = ["predict", STORED / "model.json", STORED / "patients.csv", "--out", tmp_path / "now.csv"]
    subprocess.run([sys.executable, "-c", code, *arguments], check=True)
    now, then = pd.read_csv(tmp_path / "now.csv"), pd.read_csv(STORED / "predictions.csv")
    pd.testing.assert_frame_equal(now, then, rtol=1e-12)
