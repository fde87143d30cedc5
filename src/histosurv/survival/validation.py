"""A frozen model on a new cohort. Nothing is refitted."""

from typing import Any

import pandas as pd

from histosurv.survival.bag_of_words import with_words
from histosurv.survival.curves import Curves
from histosurv.survival.folds import EXTERNAL
from histosurv.survival.frozen import FrozenModel
from histosurv.survival.model_files import add_model_files
from histosurv.survival.outcomes import require_events
from histosurv.survival.performance import Judged, add_risk_groups, judge
from histosurv.survival.predictions import has_score
from histosurv.survival.results import Results, Row
from histosurv.survival.study import Study
from histosurv.survival.terms import LevelsTerm, Term
from histosurv.survival.wording import count, listed

LARGE_SHIFT = 0.5


def _shift(term: Term, column: pd.Series) -> list[Row]:
    """How far an input has moved, in standard deviations of the development cohort."""
    known, common = column.dropna(), {"variable": term.name, "missing": int(column.isna().sum())}
    if isinstance(term, LevelsTerm):
        pairs = [
            ({"level": level}, share, (known == level).mean(), (share * (1 - share)) ** 0.5)
            for level, share in zip(term.levels, term.shares, strict=True)
        ]
    else:
        pairs = [
            (
                {"outside_range": (~known.between(term.low, term.high)).mean()},
                term.mean,
                known.mean(),
                term.sd,
            )
        ]
    return [
        common | labels | {"development": then, "external": now, "shift": (now - then) / sd}
        for labels, then, now, sd in pairs
    ]


def _warn(study: Study, frozen: FrozenModel, origin: dict[str, Any] | None, results: Results) -> None:
    if moved := [row["variable"] for row in results.rows["shift"] if abs(row["shift"]) > LARGE_SHIFT]:
        results.warn(
            f"{listed(list(dict.fromkeys(moved)))} moved by more than {LARGE_SHIFT} SD from the development "
            "cohort. Check that the units and definitions are the same."
        )
    missing = study.frozen_inputs.isna()
    if missing.any(axis=None):
        results.warn(
            f"For {count(missing.any(axis=1).sum(), 'patient')}, the model fills gaps in "
            f"{listed(missing.columns[missing.any()].tolist())} with typical values of its development "
            "cohort, unless there is no marker value at all."
        )
    from_slides = bool(set(study.frozen_inputs) & set(study.measured))
    if (frozen.origin is not None and origin is None) or (frozen.origin is None and from_slides):
        results.warn(
            "It cannot be checked that the slide measures were made with the same networks and settings as "
            "in development, because one of the two cohorts came as a plain table."
        )


def validate(
    study: Study, frozen: FrozenModel, origin: dict[str, Any] | None, curves: Curves, results: Results
) -> dict[str, Any]:
    """Fill the prediction files, and return `models` of summary.json."""
    pipeline, table = frozen.pipeline, study.frozen_inputs
    rows = has_score(table, pipeline.inputs().scores or pipeline.inputs().names)
    columns = with_words(table[rows], pipeline.idf)
    results.add("shift", [row for term in pipeline.terms() for row in _shift(term, columns[term.name])])
    _warn(study, frozen, origin, results)
    cohorts = []
    with results.attempt(f"performance ({EXTERNAL})"):
        require_events(study.outcomes[rows].events)
        horizons = pipeline.reached(study.settings.horizons_years)
        cohorts.append(Judged(EXTERNAL, table.index[rows], study.outcomes[rows], horizons))
        cohorts[0].score(pipeline, table[rows])
        judge(cohorts[0], results)
        add_risk_groups(cohorts, pipeline.primary(), curves, results)
    return add_model_files(frozen, table, study.settings, cohorts, results) | {
        "scheme": EXTERNAL,
        "folds": 1,
        "repeats": 1,
        "without_score": table.index[~rows].tolist(),
        "signature": None,
        "developed_on": {"endpoint": frozen.endpoint, "patients": frozen.patients, "events": frozen.events},
    }
