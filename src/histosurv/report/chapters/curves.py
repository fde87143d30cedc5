"""Stored curves as panels of a figure and as a table."""

from dataclasses import replace
from typing import Any

import pandas as pd

from histosurv.report.chapters.columns import counts, numbers, table, words
from histosurv.report.document import Table
from histosurv.report.endpoint_files import EndpointFiles
from histosurv.report.plots.curves import Panel
from histosurv.report.wording import cut_value, estimate, fixed, listing, model_name, p_equals, span
from histosurv.survival.wording import cohort_name, years

BANDS = "Bands are 95% confidence intervals, and ticks mark censored patients."
CUT_KINDS = {"median": "Median", "fixed": "Fixed cut", "best": "Searched cut"}


def how_to_read(files: EndpointFiles) -> str:
    return BANDS + weighting(files)


def weighting(files: EndpointFiles) -> str:
    """What a caption adds where groups are compared within strata."""
    if not (strata := files.summary["stratified_by"]):
        return ""
    return f" Groups are weighted to the same mix of {listing(strata)}, without strata that lack a group."


def title(curve: Any) -> str:
    if curve.subgroup:
        return f"{curve.subgroup}: {curve.subgroup_level}"
    if curve.kind in CUT_KINDS:
        return f"{CUT_KINDS[curve.kind]} of {curve.variable}"
    if curve.kind == "risk":
        return f"{model_name(curve.variable)}, {cohort_name(curve.cohort)}"
    return curve.variable or "All patients"


def group_name(curve: Any, group: str) -> str:
    if curve.kind in CUT_KINDS:
        return f"{group} ({'≤' if group == 'low' else '>'}\xa0{cut_value(curve.cut)})"
    return f"{group} risk" if curve.kind == "risk" else group


def panel(files: EndpointFiles, curve: Any) -> Panel:
    groups = files.rows("curve_groups", curve=curve.curve)["group"]
    test = f"{curve.events:.0f} events in {curve.n:.0f}"
    if not pd.isna(curve.p):
        test += f"; {p_equals(curve.p, 'corrected p' if curve.kind == 'best' else 'log-rank p')}"
    if curve.stratified == 1:
        test += ", stratified" if not pd.isna(curve.p) else "; stratified"
    return Panel(
        title(curve),
        {group: group_name(curve, group) for group in groups},
        files.rows("kaplan_meier", curve=curve.curve),
        files.rows("at_risk", curve=curve.curve),
        test,
        competing=files.competing,
    )


def with_hazard(survival: Panel) -> list[Panel]:
    return [survival, replace(survival, hazard=True, test="Nelson–Aalen estimate")]


def survival_table(files: EndpointFiles, name: str, caption: str, curves: pd.DataFrame) -> Table:
    by_id = {curve.curve: curve for curve in curves.itertuples()}
    groups = curves[["curve"]].merge(files.rows("curve_groups"))
    keys = groups[["curve", "group"]]
    first = ~groups["curve"].duplicated()
    at_horizons = [
        (horizon, keys.merge(rows, how="left"))
        for horizon, rows in files.rows("cumulative_incidence" if files.competing else "survival_at").groupby(
            "horizon_years"
        )
    ]
    medians = numbers("Median (years)", _median, *(groups[f"median_{c}"] for c in ("years", "low", "high")))
    unreached = "" if files.competing else "NR is not reached, and "
    return table(
        name,
        f"{caption} Intervals are 95%; {unreached}a dash is beyond the group's follow-up."
        + (weighting(files) if curves["stratified"].count() else ""),
        [
            words("Curve", groups["curve"].map(lambda key: title(by_id[key])).where(first)),
            words("Group", (group_name(by_id[key], group) for key, group in keys.itertuples(index=False))),
            counts("n", groups["n"]),
            counts("Events", groups["events"]),
            *([] if files.competing else [medians]),
            *(
                numbers(
                    f"At {years(h)} (%)",
                    _percent,
                    rows["risk" if files.competing else "survival"],
                    rows["low"],
                    rows["high"],
                )
                for h, rows in at_horizons
            ),
        ],
    )


def _median(*values: float) -> str:
    median, low, high = ("NR" if pd.isna(value) else fixed(value, 1) for value in values)
    return "NR" if low == median == "NR" else f"{median} ({span(low, high)})"


def _percent(value: float, low: float, high: float) -> str:
    if low == high:  # before the first event there is no variance to estimate
        return fixed(100 * value, 0)
    return estimate(100 * value, 100 * low, 100 * high, 0)
