"""Agreement between the stromal TIL score and pathologists' scores. See docs/agreement.md."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from histosurv.measures.agreement_statistics import Estimate, compare_scores, intraclass_correlation
from histosurv.measures.agreement_table import Scores, read_scores
from histosurv.measures.field_settings import AgreementSettings
from histosurv.measures.refit import refit_scale, rescored, write_refit
from histosurv.tables.problems import quote_all
from histosurv.tables.write import write_table

AGREEMENT, CASES = "agreement", "agreement_cases"
ONE, MEAN, AMONG = "pathologist", "mean of pathologists", "among pathologists"


def check_agreement(
    settings: AgreementSettings, root: Path, slide_ids: Sequence[str], patient_ids: Sequence[str]
) -> list[str]:
    """Lines that count the scores. Raises on whatever `write_agreement` would."""
    if not settings.path:
        return []
    scores = read_scores(settings, root, slide_ids, patient_ids)
    known = scores.percent.index.isin(slide_ids if scores.level == "slide" else patient_ids)
    counts = ", ".join(f"{n:,} by `{name}`" for name, n in scores.percent[known].count().items())
    lines = [f"Pathologists' scores of the project's {scores.level}s: {counts}."]
    if not known.all():
        lines.append(f"Scored, but not in the project: {quote_all(scores.percent.index[~known])}.")
    return lines


def write_agreement(
    slides: pd.DataFrame, patients: pd.DataFrame, settings: AgreementSettings, root: Path, folder: Path
) -> float | None:
    """Returns the scale's constant, if it was refitted. Writes nothing where the config names no table."""
    if not settings.path:
        return None
    scores = read_scores(settings, root, slides["slide_id"].tolist(), patients["patient_id"].tolist())
    ours = (slides if scores.level == "slide" else patients).set_index(f"{scores.level}_id", drop=False)
    ours, constant = ours.reindex(columns=["patient_id", "til_density", "til_score", "til_note"]), None
    if settings.refit_scale:
        refit, held_out = refit_scale(ours.assign(reading=scores.percent.mean(axis=1)))
        write_refit(refit, folder)
        if constant := refit.scale_per_mm2:
            ours = rescored(ours, constant)
            ours.update(held_out)
    cases = pair_cases(scores, ours)
    write_table(cases, folder / CASES)
    write_table(agreement_table(cases), folder / AGREEMENT)
    return constant


def pair_cases(scores: Scores, ours: pd.DataFrame) -> pd.DataFrame:
    """A row for each pathologist and each case of either side, with the reason if it is left out."""
    ids = ours.index.union(scores.typed.index, sort=False)
    own = ours.reindex(ids)
    unscored = ("no TIL score: " + own["til_note"].astype("string").fillna("")).str.removesuffix(": ")
    tables = []
    for name in scores.typed:
        theirs, ranges = scores.percent[name].reindex(ids), scores.ranges[name].reindex(ids, fill_value=False)
        reasons = [
            (~ids.isin(ours.index), "not in the project"),
            (~ids.isin(scores.typed.index), "not in the pathologists' table"),
            (theirs.isna() & ranges, "the score is a range"),
            (theirs.isna(), "not scored by this pathologist"),
            (own["til_score"].isna(), unscored.to_numpy(object)),
        ]
        columns = {
            "level": scores.level,
            "id": ids,
            "pathologist": name,
            "typed": scores.typed[name].reindex(ids, fill_value=""),
            "is_range": ranges,
            "score": theirs,
            "til_score": own["til_score"],
            "left_out": np.select([when for when, _ in reasons], [why for _, why in reasons], ""),
        }
        tables.append(pd.DataFrame(columns))
    return pd.concat(tables, ignore_index=True)


def compared_scores(cases: pd.DataFrame) -> dict[tuple[str, str], pd.DataFrame]:
    """`til_score` and `score` of the cases in each comparison, by its kind and its pathologist."""
    used = cases[cases["left_out"] == ""].set_index("id")
    names, columns = cases["pathologist"].unique(), ["til_score", "score"]
    pairs = {(MEAN, ""): used.groupby("id", sort=False)[columns].mean()} if len(names) > 1 else {}
    return pairs | {(ONE, name): used.loc[used["pathologist"] == name, columns] for name in names}


def agreement_table(cases: pd.DataFrame) -> pd.DataFrame:
    rows = [
        _row(*comparison, statistic, len(pairs), estimate)
        for comparison, pairs in compared_scores(cases).items()
        for statistic, estimate in compare_scores(*pairs.to_numpy(float).T).items()
    ]
    if len(names := cases["pathologist"].unique()) > 1:
        used = cases[cases["left_out"] == ""]
        by_all = used.pivot(index="id", columns="pathologist", values="score").reindex(columns=names).dropna()
        rows.append(_row(AMONG, "", "icc", len(by_all), intraclass_correlation(by_all.to_numpy(float))))
    return pd.DataFrame(rows)


def _row(comparison: str, pathologist: str, statistic: str, n: int, estimate: Estimate) -> dict[str, Any]:
    about = {"comparison": comparison, "pathologist": pathologist, "statistic": statistic, "n": n}
    return about | asdict(estimate)
