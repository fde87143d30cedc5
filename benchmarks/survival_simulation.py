"""Are the corrected p, the cross-validated C and its interval honest? Seeded cohorts whose truth is known.

python benchmarks/survival_simulation.py [COHORTS]
"""

import sys
import time
from unittest.mock import patch

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from histosurv.survival.cut_points import search_cuts
from histosurv.survival.development import Development
from histosurv.survival.folds import make_folds
from histosurv.survival.log_rank import log_rank
from histosurv.survival.metrics import concordance
from histosurv.survival.outcomes import Outcomes
from histosurv.survival.performance import harrell_c
from histosurv.survival.results import Results
from histosurv.survival.settings import SurvivalSettings
from histosurv.survival.study import Study

PLANTED = [0.6, -0.6, 0.6]


def cohort(n: int, columns: int, effects: list[float], seed: int) -> tuple[pd.DataFrame, Outcomes]:
    """Normal columns, of which the first have these log hazard ratios; about 80% have the event."""
    random = np.random.default_rng(seed)
    x = random.normal(size=(n, columns))
    days = random.exponential(1200 * np.exp(-x[:, : len(effects)] @ np.array(effects)))
    censored = random.uniform(500, 4000, n)
    table = pd.DataFrame(x, [f"P{number:05}" for number in range(n)]).add_prefix("f_")
    return table, Outcomes(np.ceil(np.minimum(days, censored)), days <= censored)


def cut_points(cohorts: int) -> None:
    found = []
    for seed in range(cohorts):
        table, outcomes = cohort(100, 1, [], seed)
        marker = table["f_0"].to_numpy()
        search = search_cuts({"marker": marker}, outcomes, 9999, seed)["marker"]
        found.append((search.p, log_rank(outcomes, marker > search.cut)["p"]))
    corrected, plain = (np.array(found) < 0.05).mean(0)
    print(f"Best cut, {cohorts} null cohorts: p < 0.05 in {corrected:.1%} ({plain:.1%} uncorrected)")


def developed(table: pd.DataFrame, outcomes: Outcomes, repeats: int, seed: int) -> Development:
    settings = SurvivalSettings(repeats=repeats, seed=seed)
    study = Study("simulated", settings, table, outcomes, list(table), [], [])
    return Development(study, make_folds(table, outcomes.event, settings), lambda _: table, Results())


def covers(limits: dict[str, float], truth: float) -> float:
    return (
        np.nan if np.isnan(limits["low"]) else float(limits["low"] - 1e-9 <= truth <= limits["high"] + 1e-9)
    )


@patch("histosurv.survival.metrics.FEWEST_REPEATS", 1)
def few_repeats(cohorts: int) -> None:
    """How often the intervals that are withheld would have covered the truth."""
    rows, (new, new_outcomes) = [], cohort(3000, 206, PLANTED, 10**6)
    for seed in range(cohorts):
        table, outcomes = cohort(200, 206, PLANTED, seed)
        run = developed(table, outcomes, 3, seed)
        folds = run.cohorts()[0].folds["signature"]
        truth = concordance(run.final.pipeline.risks(new)["signature"], new_outcomes).value
        found = (harrell_c([f for f in folds if f.repeat <= repeats], outcomes) for repeats in (1, 2, 3))
        rows.append([covers(one.bounded_interval(), truth) for one in found])
    print(f"{cohorts} cohorts, coverage with 1, 2 and 3 repeats: {np.mean(rows, 0).round(3)}")


def signatures(cohorts: int, n: int, columns: int, effects: list[float], repeats: int) -> None:
    """The truth is the final model's C in 3,000 new patients; with no signal, one half."""
    rows, (new, new_outcomes) = [], cohort(3000, columns, effects, 10**6)
    for seed in range(cohorts):
        table, outcomes = cohort(n, columns, effects, seed)
        run = developed(table, outcomes, repeats, seed)
        held_out, apparent = (harrell_c(one.folds["signature"], outcomes) for one in run.cohorts())
        truth = (
            concordance(run.final.pipeline.risks(new)["signature"], new_outcomes).value if effects else 0.5
        )
        limits, selected = held_out.bounded_interval(), run.signature_summary()["selected"]
        rows.append(
            {
                "cross-validated C": held_out.value,
                "true C": truth,
                "apparent C": apparent.value,
                "interval covers": covers(limits, truth),
                "all planted kept": set(table.columns[: len(effects)]) <= set(selected)
                if effects
                else np.nan,
            }
        )
    means = ", ".join(f"{name} {value:.3f}" for name, value in pd.DataFrame(rows).mean().dropna().items())
    print(
        f"{cohorts} cohorts of {n}, {columns} columns, effects {effects}, {repeats} repeats: {means}",
        flush=True,
    )


if __name__ == "__main__":
    count = int(sys.argv[1]) if len(sys.argv) > 1 else 200
    with threadpool_limits(1):
        cut_points(count)
        signatures(count, 100, 206, [], repeats=1)
        signatures(max(1, count // 2), 40, 1, [], repeats=5)
        signatures(max(1, count // 2), 40, 1, [1.0], repeats=5)
        signatures(max(1, 3 * count // 5), 40, 5, [1.0], repeats=5)
        signatures(max(1, 3 * count // 10), 40, 206, [1.0], repeats=5)
        signatures(max(1, 3 * count // 20), 200, 206, PLANTED, repeats=5)
        few_repeats(max(1, 3 * count // 20))
    print(f"{time.process_time():.0f} CPU-seconds")
