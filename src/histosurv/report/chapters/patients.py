"""Who was analysed: the flow, the baseline table and follow-up."""

from typing import Any

import pandas as pd

from histosurv.report.chapters import curves
from histosurv.report.chapters.columns import counts, messages, numbers, table, words
from histosurv.report.document import Block, Column, Section, Text
from histosurv.report.endpoint_files import EndpointFiles
from histosurv.report.plots import curves as plots
from histosurv.report.plots.canvas import FigureFolder
from histosurv.report.wording import MISSING, cut_value, fixed, listing, number, p_value, sentence, span
from histosurv.survival.wording import count

MEAN, MEDIAN = "mean (SD)", "median (quartiles)"
TESTS = {"t": "Welch's t test", "anova": "analysis of variance", "chi_squared": "the chi-squared test"}


def follow_up_sentence(files: EndpointFiles) -> str:
    summary = files.summary
    median = summary["median_follow_up_years"]
    follow_up = "not reached" if median is None else f"{number(median, 2)} years"
    read = count(summary["patients_read"], "patient")
    start = f"the table's {read}" if summary["patients_without_slide"] is None else f"the {read} with slides"
    return (
        f"{summary['patients']:,} of {start} analysed, with "
        f"{count(summary['events'], 'event')}. Median follow-up was {follow_up}."
    ) + _design(summary)


def _design(summary: dict[str, Any]) -> str:
    words = ""
    if strata := summary["stratified_by"]:
        words += f" Every test, cut and model is stratified by {listing(strata)}."
    if summary["delayed_entry"]:
        words += " Patients are at risk only from their entry."
    if competing := summary["competing_events"]:
        words += (
            f" A competing event ended the follow-up of {competing:,}. Risks are cumulative incidences, and "
            "hazard ratios, tests and C are cause-specific."
        )
    return words


def chapter(files: EndpointFiles, figures: FigureFolder) -> Section:
    blocks: list[Block] = [Text(follow_up_sentence(files)), *_flow(files), *_baseline(files)]
    if curve := files.row("curves", kind="all"):
        estimate = "Cumulative incidence" if files.competing else "Kaplan–Meier estimate"
        caption = f"{estimate} and cumulative hazard of all patients. {curves.BANDS}"
        blocks += [
            figures.add("survival", caption, plots.survival, curves.with_hazard(curves.panel(files, curve))),
            curves.survival_table(
                files, "survival", f"{files.measure} of all patients.", files.rows("curves", kind="all")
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
                messages("Step", [*flow["step"], "analysed"]),
                counts("Left out", [*flow["left_out"].where(flow["left_out"] > 0), None]),
                counts("Remaining", [*flow["remaining"], summary["patients"]]),
            ],
        )
    ]
    notes = [f"Left out ({reason}): {listing(ids)}." for reason, ids in summary["left_out"].items() if ids]
    if others := summary["patients_without_slide"]:
        notes.append(f"The clinical table also has {count(others, 'patient')} with no slide.")
    return blocks + [Text(sentence(note), "note") for note in notes + summary["notes"]]


def _baseline(files: EndpointFiles) -> list[Block]:
    baseline = files.rows("baseline")
    if baseline.empty:
        return []
    # A number takes two lines: its mean, which the test compares, and its median.
    lines = [[level] if level else [MEAN, MEDIAN] for level in baseline["level"]]
    baseline = baseline.assign(line=lines).explode("line", ignore_index=True)
    everyone = baseline[baseline["group"] == "all"]
    keys, first = everyone[["variable", "line"]], ~everyone["variable"].duplicated()
    caption = "The patients at baseline."
    if grouping := everyone["grouped_by"].iloc[0]:
        caption += " The groups are " + (
            "the splits." if grouping == "split" else f"{grouping} at its median."
        )
    if tests := [TESTS[test] for test in everyone["test"].unique() if test]:
        caption += f" p compares them by {' or '.join(tests)}, and is not adjusted for the number of tests."
    columns = [
        words("Variable", everyone["variable"].where(first)),
        words("Level", everyone["line"]),
        *(_group(name, rows, keys) for name, rows in baseline.groupby("group", sort=False)),
        counts("Missing", everyone["missing"]).only(first),
        numbers("p", p_value, everyone["p"]).only(first),
    ]
    return [table("baseline", caption, columns)]


def _group(name: Any, rows: pd.DataFrame, keys: pd.DataFrame) -> Column:
    title = f"{'All' if name == 'all' else name} (n\xa0=\xa0{(rows['n'] + rows['missing']).max():.0f})"
    return numbers(title, _cell, keys.merge(rows, how="left").itertuples())


def _cell(row: Any) -> str:
    if pd.isna(row.percent if row.level else row.median):
        return MISSING
    if row.level:
        return f"{row.count:.0f} ({fixed(row.percent, 1)}%)"
    if row.line == MEAN:
        return f"{number(row.mean)} ({number(row.sd)})"
    return f"{cut_value(row.median)} ({span(cut_value(row.q1), cut_value(row.q3))})"
