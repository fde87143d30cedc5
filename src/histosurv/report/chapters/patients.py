"""Who was analysed: the flow, the baseline table and follow-up."""

from typing import Any

import pandas as pd

from histosurv.report.chapters import curves
from histosurv.report.chapters.columns import counts, numbers, table, words
from histosurv.report.document import Block, Column, Section, Text
from histosurv.report.endpoint_files import EndpointFiles
from histosurv.report.plots import curves as plots
from histosurv.report.plots.canvas import FigureFolder
from histosurv.report.wording import MISSING, count, fixed, listing, number, p_value, sentence, span

TESTS = {"t": "t test", "anova": "analysis of variance", "chi_squared": "chi-squared test"}


def follow_up_sentence(files: EndpointFiles) -> str:
    summary = files.summary
    median = summary["median_follow_up_years"]
    follow_up = "not reached" if median is None else f"{number(median, 2)} years"
    return (
        f"Analysed: {summary['patients']:,} of the {count(summary['patients_read'], 'patient')} read, with "
        f"{count(summary['events'], 'event')}. Median follow-up was {follow_up}."
    )


def chapter(files: EndpointFiles, figures: FigureFolder) -> Section:
    blocks: list[Block] = [Text(follow_up_sentence(files)), *_flow(files), *_baseline(files)]
    if curve := files.row("curves", kind="all"):
        caption = f"Kaplan–Meier estimate and cumulative hazard of all patients. {curves.HOW_TO_READ}"
        blocks += [
            figures.add("survival", caption, plots.survival, curves.with_hazard(curves.panel(files, curve))),
            curves.survival_table(
                files, "survival", "Survival of all patients.", files.rows("curves", kind="all")
            ),
        ]
    return Section("Patients", blocks)


def _flow(files: EndpointFiles) -> list[Block]:
    flow, summary = files.rows("flow"), files.summary
    blocks: list[Block] = [
        table(
            "flow",
            "Patient flow.",
            [
                words("Step", flow["step"]),
                counts("Left out", flow["left_out"].where(flow["left_out"] > 0)),
                counts("Remaining", flow["remaining"]),
            ],
        )
    ]
    notes = [f"Left out ({reason}): {listing(ids)}." for reason, ids in summary["left_out"].items() if ids]
    if orphans := summary["slides_without_patient"]:
        notes.append(f"With slides but not in the clinical table ({len(orphans):,}): {listing(orphans)}.")
    return blocks + [Text(sentence(note), "note") for note in notes + summary["notes"]]


def _baseline(files: EndpointFiles) -> list[Block]:
    baseline = files.rows("baseline")
    if baseline.empty:
        return []
    everyone = baseline[baseline["group"] == "all"]
    keys = everyone[["variable", "level"]]
    first = ~everyone["variable"].duplicated()
    caption = "Baseline values: median (quartiles) of a number, and count (%) of a level."
    if tests := [TESTS[test] for test in everyone["test"].unique() if test]:
        grouping = next(filter(None, baseline["grouped_by"]), "")
        caption += f" The groups are by {grouping}; p is from the {' or '.join(tests)}, unadjusted."
    return [
        table(
            "baseline",
            caption,
            [
                words("Variable", everyone["variable"].where(first)),
                words("Level", everyone["level"]),
                *(_group(name, rows, keys) for name, rows in baseline.groupby("group", sort=False)),
                numbers("Missing", _or_blank(lambda n: fixed(n, 0)), everyone["missing"].where(first)),
                numbers("p", _or_blank(p_value), everyone["p"].where(first)),
            ],
        )
    ]


def _or_blank(show: Any) -> Any:
    return lambda value: "" if pd.isna(value) else show(value)


def _group(name: Any, rows: pd.DataFrame, keys: pd.DataFrame) -> Column:
    title = f"{'All' if name == 'all' else name} (n = {(rows['n'] + rows['missing']).max():.0f})"
    return numbers(title, _cell, keys.merge(rows, how="left").itertuples())


def _cell(row: Any) -> str:
    if pd.isna(row.count if row.level else row.median):
        return MISSING
    if row.level:
        return f"{row.count:.0f} ({fixed(row.percent, 0)}%)"
    return f"{number(row.median)} ({span(number(row.q1), number(row.q3))})"
