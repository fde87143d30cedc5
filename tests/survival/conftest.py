import json

import numpy as np
import pandas as pd
import pytest
from sksurv.datasets import load_gbsg2

from histosurv.clinical.settings import ClinicalSettings
from histosurv.survival.settings import SurvivalSettings
from histosurv.survival.stage import analyse, write_folds


class Analysis:
    """The files of one run: `analysis["cox"]` is a table, `analysis.summary` the summary."""

    def __init__(self, folder):
        self.folder = folder
        self.summary = self.document("summary")

    def __getitem__(self, name):
        return pd.read_csv(self.folder / f"{name}.csv", dtype={"patient_id": str})

    def document(self, name):
        return json.loads((self.folder / f"{name}.json").read_bytes())

    def rows(self, name, **wanted):
        table = self[name]
        return table[(table[list(wanted)] == pd.Series(wanted, dtype=object)).all(axis=1)]

    def row(self, name, **wanted):
        (row,) = self.rows(name, **wanted).to_dict("records")
        return row

    def c(self, model, cohort="cross_validated"):
        return self.row("performance", model=model, cohort=cohort, metric="harrell_c")

    @property
    def declined(self):
        return {one["analysis"]: one["reason"] for one in self.summary["declined"]}


@pytest.fixture(scope="session")
def run(tmp_path_factory):
    """Analyse a table that has `patient_id`, `time` and `event`. One repeat, unless a test asks for more."""

    def run(table, measures=None, clinical=None, origin=None, folds=None, fold_features=None, **settings):
        root = tmp_path_factory.mktemp("survival")
        table.to_csv(root / "table.csv", index=False)
        clinical = ClinicalSettings(path="table.csv", time="time", event="event", **clinical or {})
        settings = SurvivalSettings(**{"repeats": 1} | settings)
        if folds is None:
            write_folds(clinical, settings, root, "overall", measures, folds := root / "folds")
        analyse(clinical, settings, root, "overall", measures, origin, folds, root / "out", fold_features)
        analysis = Analysis(root / "out")
        analysis.folds = folds
        return analysis

    return run


@pytest.fixture(scope="session")
def simulate():
    """A cohort with an age and the columns `f_0`, ...; `effects` are log hazard ratios of the first ones."""

    def simulate(n, columns=1, effects=(), seed=0):
        random = np.random.default_rng(seed)
        x = random.normal(size=(n, columns))
        time = random.exponential(1200 * np.exp(-x[:, : len(effects)] @ np.array(effects, dtype=float)))
        censored = random.uniform(500, 4000, n)
        patients = {
            "patient_id": [f"P{number:03}" for number in range(n)],
            "time": np.ceil(np.minimum(time, censored)),
            "event": (time <= censored).astype(int),
            "age": random.normal(62, 9, n).round(1),
        }
        return pd.concat([pd.DataFrame(patients), pd.DataFrame(x).add_prefix("f_")], axis=1)

    return simulate


@pytest.fixture(scope="session")
def gbsg2():
    x, y = load_gbsg2()
    ids = [f"G{number:03}" for number in range(len(x))]
    levels = dict.fromkeys(x.select_dtypes("category"), str)
    return x.astype(levels).assign(patient_id=ids, time=y["time"], event=y["cens"].astype(int))
