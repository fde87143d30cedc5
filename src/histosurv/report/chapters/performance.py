"""How well the models predict on patients that they did not learn from."""

from collections.abc import Callable
from functools import partial
from typing import Any

import pandas as pd

from histosurv.report.chapters import curves
from histosurv.report.chapters.columns import numbers, table, words
from histosurv.report.document import Block, Section, Table, Text
from histosurv.report.endpoint_files import EndpointFiles
from histosurv.report.plots import curves as curve_plots
from histosurv.report.plots import prediction as plots
from histosurv.report.plots.canvas import FigureFolder
from histosurv.report.wording import estimate, file_name, model_name
from histosurv.survival.wording import METRICS, cohort_name, count, years

MOST_DRAWN_COHORTS = 3


def sections(files: EndpointFiles, figures: FigureFolder) -> list[Section]:
    # Apparent figures are never shown without out-of-sample ones beside them.
    judged = files.rows("performance").dropna(subset="value")
    cohorts = [cohort for cohort in files.held_out if (judged["cohort"] == cohort).any()]
    if not cohorts:
        return []
    blocks = _tables(files, cohorts)
    for index, cohort in enumerate(cohorts[:MOST_DRAWN_COHORTS], 1):
        blocks += _figures(files, figures, cohort, f"{index}-{file_name(cohort)}")
    if len(cohorts) > MOST_DRAWN_COHORTS:
        blocks.append(Text(f"The first {MOST_DRAWN_COHORTS} of {len(cohorts)} cohorts are drawn.", "note"))
    return [Section("Performance", blocks + _risk_groups(files, figures, cohorts))]


def _tables(files: EndpointFiles, cohorts: list[str]) -> list[Block]:
    assert files.models is not None
    sizes = "; ".join(
        f"{cohort_name(name)}, {size['events']:,} events in {count(size['patients'], 'patient')}"
        for name, size in files.models["cohorts"].items()
    )
    apparent = (
        ""
        if files.external
        else " Apparent figures come from the patients that the model learned from, and flatter it."
    )
    captions = {
        "performance": "Performance, with 95% intervals. For C and AUC, 0.5 is chance and 1 is perfect; "
        f"a lower Brier score is better.{apparent} Cohorts: {sizes}.",
        "gain": "Each model less the clinical one, on the same patients. A gain is positive for C and AUC, "
        "and negative for the Brier score.",
        "calibration_summary": "Calibration. Both are 1 for a model that is right on average. A slope "
        "below 1 means that its predictions are too extreme.",
    }
    blocks: list[Block] = []
    for name, caption in captions.items():
        rows = files.rows(name).dropna(subset="value")
        # A site-only baseline is cross-validated even where the models are not.
        order = dict.fromkeys([*cohorts, "cross_validated", *["apparent"] * (name == "performance")])
        rows = pd.concat([rows[rows["cohort"] == cohort] for cohort in order])
        if len(rows):
            gaps = " For missing intervals, see “Cautions”." if files.intervals_withheld else ""
            blocks.append(_metric_table(name.replace("_", "-"), caption + gaps, rows))
    return blocks


def _metric_name(metric: str, horizon: float) -> str:
    if pd.isna(horizon):
        return METRICS[metric]
    if metric == "uno_c":
        return f"{METRICS[metric]}, to {years(horizon)}"
    return f"{METRICS[metric]} at {years(horizon)}"


def _metric_table(name: str, caption: str, rows: pd.DataFrame) -> Table:
    """A column for each model, and a row for each metric in each cohort."""
    rows = rows.assign(
        name=list(map(_metric_name, rows["metric"], rows["horizon_years"], strict=True)),
        cohort_order=pd.factorize(rows["cohort"])[0],
        metric_order=rows["metric"].map(list(METRICS).index),
    ).sort_values(["cohort_order", "metric_order", "horizon_years"], kind="stable")
    keys = rows[["cohort", "name"]].drop_duplicates()
    columns = [
        words("Patients", keys["cohort"].map(cohort_name)),
        words("Metric", keys["name"]),
    ]
    show = partial(estimate, decimals=2 if name.startswith("calibration") else 3)
    for model, own in rows.groupby("model", sort=False):
        cells = keys.merge(own, how="left")
        columns.append(numbers(model_name(str(model)), show, cells["value"], cells["low"], cells["high"]))
    return table(name, caption, columns)


def _figures(files: EndpointFiles, figures: FigureFolder, cohort: str, suffix: str) -> list[Block]:
    assert files.models is not None
    where, primary = cohort_name(cohort), files.models["primary"]
    banded = files.rows("decision_curves", cohort=cohort, model=primary)["low"].count()
    band = f" The band is the 95% interval of the {primary} model." if banded else ""
    drawings: dict[str, tuple[str, Callable[..., Any]]] = {
        "roc": (
            f"Time-dependent ROC curves ({where}{': the mean over folds' * (cohort == 'cross_validated')}).",
            partial(plots.roc, performance=files.rows("performance", cohort=cohort)),
        ),
        "calibration": (
            f"Calibration ({where}): the Kaplan–Meier estimate and its 95% interval in groups of like "
            "predictions. Good predictions lie on the diagonal.",
            plots.calibration,
        ),
        "decision_curves": (
            f"Decision curves ({where}). A model helps at the thresholds where it lies above both treating "
            f"all and treating none, which is the line at 0.{band}",
            partial(plots.decision_curves, primary=primary),
        ),
    }
    return [
        figures.add(f"{file_name(name)}-{suffix}", caption, draw, rows)
        for name, (caption, draw) in drawings.items()
        if len(rows := files.rows(name, cohort=cohort))
    ]


def _risk_groups(files: EndpointFiles, figures: FigureFolder, cohorts: list[str]) -> list[Block]:
    risk = files.rows("curves", kind="risk")
    drawn = pd.concat([risk[risk["cohort"] == cohort] for cohort in cohorts[:MOST_DRAWN_COHORTS]])
    if drawn.empty:
        return []
    caption = (
        f"{files.measure} of the risk groups, cut at the training patients' median risk. "
        f"{curves.how_to_read(files)}"
    )
    if "cross_validated" in cohorts:
        caption += (
            " A patient's group is the one most often given by the models that held them out. There is no "
            "log-rank test, as those models learned from each other's patients."
        )
    panels = [curves.panel(files, curve) for curve in drawn.itertuples()]
    return [
        figures.add("risk-groups", caption, curve_plots.survival, panels),
        curves.survival_table(files, "risk-groups", f"{files.measure} of the risk groups.", risk),
    ]
