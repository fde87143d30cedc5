"""Agreement of the TIL score with pathologists' scores."""

import pandas as pd

from histosurv.measures.agreement import AGREEMENT, AMONG, CASES, MEAN, compared_scores
from histosurv.measures.agreement_statistics import FEWEST_CASES
from histosurv.measures.refit import FOLDS
from histosurv.report.chapters.columns import counts, messages, numbers, table, words
from histosurv.report.cohort_files import CohortFiles
from histosurv.report.document import Block, Section, Table, Text
from histosurv.report.plots import agreement as plots
from histosurv.report.plots.canvas import FigureFolder
from histosurv.report.wording import estimate, listing
from histosurv.survival.wording import count

_MOST_FIGURES = 5
_CORRELATIONS = {"pearson": "Pearson r", "spearman": "Spearman ρ", "icc": "ICC(2,1)"}
_DIFFERENCES = {"bias": "Mean difference", "lower_limit": "Lower limit", "upper_limit": "Upper limit"}
_NAMES = {MEAN: "Mean of the pathologists", AMONG: "Pathologists among themselves"}


def chapter(cohort: CohortFiles, figures: FigureFolder) -> Section | None:
    if not _has_scores(cohort):
        return None
    results, cases = (pd.read_parquet(cohort.folder / "cohort" / f"{n}.parquet") for n in (AGREEMENT, CASES))
    groups = results.set_index("statistic").groupby(["comparison", "pathologist"], sort=False)
    found = {(str(kind), str(name)): rows for (kind, name), rows in groups}
    level = cases["level"].iloc[0]
    blocks: list[Block] = [
        *_introduction(cohort, cases, level),
        _table(
            "agreement", "Correlation and agreement with the TIL score (95% CI).", found, _CORRELATIONS, 2
        ),
        _table(
            "agreement-differences",
            "The TIL score minus the pathologist's, in percentage points (95% CI). About 95% of differences "
            "lie between the limits, if they are normal and do not grow with the score.",
            found,
            _DIFFERENCES,
            1,
        ),
    ]
    drawn = [(key, pairs) for key, pairs in compared_scores(cases).items() if len(pairs) >= FEWEST_CASES]
    for number, (key, pairs) in enumerate(drawn[:_MOST_FIGURES], 1):
        caption = (
            f"{_name(key)}, {count(len(pairs), level)}. Left: both scores, with the line of equality. Right: "
            "Bland–Altman plot, with the mean difference (orange), the limits of agreement and 95% CIs."
        )
        blocks.append(
            figures.add(f"agreement-{number}", caption, plots.against, pairs, found[key], _name(key))
        )
    if len(drawn) > _MOST_FIGURES:
        blocks.append(Text(f"Only the first {_MOST_FIGURES} comparisons are drawn.", "note"))
    return Section("Agreement with pathologists", [*blocks, *_left_out(cases, level)])


def methods(cohort: CohortFiles) -> list[str]:
    if not _has_scores(cohort):
        return []
    return [
        "The TIL score was compared with pathologists' scores by Pearson's and Spearman's correlations "
        "(intervals on Fisher's z, for Spearman's with Bonett and Wright's variance), by the intraclass "
        "correlation ICC(2,1) (two-way random effects, absolute agreement, single scores), and by Bland and "
        "Altman's limits of agreement (mean difference ± 1.96 SD). Each comparison used the cases that had "
        "both scores.",
        *_refit(cohort),
    ]


def _refit(cohort: CohortFiles) -> list[str]:
    if not (refit := cohort.refit):
        return []
    if not refit.scale_per_mm2:
        return [f"The scale was not refitted to these scores: {refit.note}."]
    return [
        f"The scale's constant was refitted by least absolute error to the pathologists' mean scores of "
        f"{count(refit.patients, 'patient')}, which gave {refit.scale_per_mm2:,g} per mm². Agreement is "
        f"cross-validated in {FOLDS} folds: each case was scored with a constant fitted without its patient."
    ]


def _has_scores(cohort: CohortFiles) -> bool:
    return (cohort.folder / "cohort" / f"{AGREEMENT}.parquet").is_file()


def _name(key: tuple[str, str]) -> str:
    return _NAMES.get(*key)


def _introduction(cohort: CohortFiles, cases: pd.DataFrame, level: str) -> list[Block]:
    used = cases[cases["left_out"] == ""]
    lines = [
        f"The stromal TIL score of {count(used['id'].nunique(), level)} is compared with the pathologists'. "
        "The correlations show whether both order the cases alike. The ICC and the differences also need the "
        "same scale, so they depend on its constant (til.scale_per_mm2).",
        *_refit(cohort),
    ]
    if cases["pathologist"].nunique() > 1:
        lines.append(
            "A case's mean is over the pathologists who scored it. Their ICC among themselves, a yardstick "
            "for the others, is on the cases that all of them scored."
        )
    notes = []
    if ranges := int(used["is_range"].sum()):
        notes.append(f"The middle of a range stands in for {count(ranges, 'score')}, as 2.5 does for “<5”.")
    patients = cohort.slides.loc[cohort.slides["slide_id"].isin(used["id"]), "patient_id"]
    if level == "slide" and patients[patients != ""].duplicated().any():
        notes.append(
            "Some slides share a patient. They count as independent, so the intervals are too narrow."
        )
    return [Text(" ".join(lines)), *(Text(note, "note") for note in notes)]


def _table(
    name: str, caption: str, found: dict[tuple[str, str], pd.DataFrame], titles: dict[str, str], decimals: int
) -> Table:
    parts = {key: rows.reindex(list(titles)) for key, rows in found.items() if rows.index.isin(titles).any()}
    columns = [
        words("Scores of", map(_name, parts)),
        counts("Cases", (rows["n"].max() for rows in parts.values())),
        *(
            numbers(
                title,
                lambda row: estimate(row["value"], row["low"], row["high"], decimals),
                [rows.loc[statistic] for rows in parts.values()],
            )
            for statistic, title in titles.items()
        ),
        words("Note", ("; ".join(filter(None, rows["note"].dropna().unique())) for rows in parts.values())),
    ]
    return table(name, caption, columns)


def _left_out(cases: pd.DataFrame, level: str) -> list[Block]:
    out = cases[cases["left_out"] != ""]
    if out.empty:
        return [Text(f"No {level} was left out.")]
    ids = out.groupby(["pathologist", "left_out"], sort=False)["id"].agg(list)
    columns = [
        words("Scores of", ids.index.get_level_values(0)),
        messages("Why", ids.index.get_level_values(1)),
        counts("Cases", map(len, ids)),
        words("Which", map(listing, ids)),
    ]
    caption = f"The {level}s that were left out. All are listed in cohort/{CASES}.csv."
    return [table("agreement-left-out", caption, columns)]
