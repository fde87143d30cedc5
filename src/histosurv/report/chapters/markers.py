"""Each marker against survival: the continuous effect first, then the groups at cut points."""

from functools import partial
from typing import Any

import pandas as pd

from histosurv.report.chapters import curves
from histosurv.report.chapters.columns import counts, hazard_ratios, numbers, table, words
from histosurv.report.document import Block, Section, Text
from histosurv.report.endpoint_files import EndpointFiles
from histosurv.report.plots import curves as plots
from histosurv.report.plots.canvas import FigureFolder
from histosurv.report.plots.forest import Row, forest
from histosurv.report.wording import (
    cut_value,
    estimate,
    file_name,
    fixed,
    hazard_ratio,
    listing,
    p_equals,
    p_value,
    ratio,
    sentence,
)
from histosurv.survival.wording import cohort_name

MOST_IN_FOREST = 12
SORTABLE_FROM = 8
FOREST_MODELS = {"univariable": "alone", "adjusted": "adjusted", "adjusted_imputed": "adjusted, imputed"}


def chapter(files: EndpointFiles, figures: FigureFolder) -> list[Section]:
    markers, drawn = files.rows("markers"), files.summary["drawn_markers"]
    if markers.empty:
        return []
    blocks = [*_effects(files), *_forest(files, figures), *_gains(markers), *_cut_points(files)]
    if 0 < len(drawn) < len(markers):
        blocks.append(
            Text(
                f"Curves are drawn for the {len(drawn)} of {len(markers)} markers with the smallest p. "
                "Picked "
                "that way, they look stronger than they are, and the p in their figures does not allow for "
                "it: judge them by q in the tables.",
                "warning",
            )
        )
    details = [_marker(files, figures, marker, index) for index, marker in enumerate(drawn, 1)]
    return [Section("Markers", blocks + [section for section in details if section.blocks])]


def _effects(files: EndpointFiles) -> list[Block]:
    markers = files.rows("markers")
    tested = markers["p"].count()
    many = tested > 1
    q_note = f" q is p after the Benjamini–Hochberg adjustment over {tested} markers." if many else ""

    def effect_table(name: str, caption: str, prefix: str) -> Block:
        model = {"": "univariable", "adjusted_": "adjusted", "imputed_": "adjusted_imputed"}[prefix]
        columns = [
            words("Marker", markers["marker"]),
            words("Effect", (effect_scale(files, marker, model) for marker in markers["marker"])),
            counts("n", markers[f"{prefix}n"]),
            counts("Events", markers[f"{prefix}events"]),
            hazard_ratios("Hazard ratio (95% CI)", markers, prefix),
            numbers("p", p_value, markers[f"{prefix}p"]),
            *([numbers("q", p_value, markers[f"{prefix}q"])] if many else []),
        ]
        return table(name, caption + q_note, columns, sortable=len(markers) >= SORTABLE_FROM)

    blocks: list[Block] = []
    if tested:
        blocks += [
            Text(
                "The main result for a marker is its effect over its whole range, with no cut. A "
                "hazard ratio "
                "below 1 means that higher values go with fewer events."
            ),
            effect_table("markers", "Each marker alone, in a Cox model.", ""),
        ]
    if markers["imputed_p"].count():
        caption = f"Each marker adjusted for {adjusted_for(files, 20)}, with their gaps multiply imputed."
        blocks.append(effect_table("markers-imputed", caption, "imputed_"))
    if markers["adjusted_p"].count():
        caption = f"Each marker adjusted for {adjusted_for(files, 20)}, on complete cases."
        blocks.append(effect_table("markers-adjusted", caption, "adjusted_"))
    noted = files.rows("cox", role="marker").query("note != '' and model in ['univariable', 'adjusted']")
    for (model, note), rows in noted.groupby(["model", "note"], sort=False):
        blocks.append(Text(f"{listing(rows['variable'].unique())} ({model}): {sentence(note)}", "note"))
    return blocks


def adjusted_for(files: EndpointFiles, most: int) -> str:
    covariates = files.summary["covariates"]
    both = set(covariates) & set(files.summary["markers"])
    return listing(covariates, most) + (" (other than itself)" if both else "")


def _forest(files: EndpointFiles, figures: FigureFolder) -> list[Block]:
    tested = files.rows("markers").dropna(subset="p")
    shown = tested.nsmallest(MOST_IN_FOREST, "p").sort_index()
    rows = []
    for marker in shown.itertuples():
        # The offset, which the tables give, leaves no room for the name.
        scale = effect_scale(files, marker.marker).partition(" of (value")[0]
        rows.append(Row(f"{marker.marker}, {scale}", heading=True))
        for shade, (model, label) in enumerate(FOREST_MODELS.items()):
            terms = files.rows("cox", model=model, role="marker", variable=marker.marker)
            for term, name in zip(terms.itertuples(), term_names(terms), strict=True):
                rows.append(
                    term_row(
                        label if name == effect_scale(files, marker.marker) else f"{name}, {label}",
                        term,
                        shade,
                    )
                )
    if not rows:
        return []
    which = "the markers" if len(shown) == len(tested) else f"the {len(shown)} markers of smallest p"
    return [figures.add("forest-markers", f"Hazard ratios of {which}.", forest, rows)]


def effect_scale(files: EndpointFiles, marker: str, model: str = "univariable") -> str:
    """What a marker's hazard ratio compares."""
    names = term_names(files.rows("cox", model=model, role="marker", variable=marker))
    return "all levels" if len(names) > 1 else "".join(names)


def term_names(terms: pd.DataFrame) -> list[str]:
    return [
        f"{term.level} vs {term.reference}" if term.level else term.per and f"per {term.per}"
        for term in terms.itertuples()
    ]


def term_row(label: str, term: Any, shade: int = 0, bold: bool = False) -> Row:
    numbers = term.n, term.events, term.hr, term.hr_low, term.hr_high, term.p
    return Row(label, False, *numbers, remark="not estimated", shade=shade, bold=bold)


def _gains(markers: pd.DataFrame) -> list[Block]:
    rows = markers.dropna(subset=["c_gain", "p"])
    if rows.empty:
        return []
    gain = rows["c_gain"], rows["c_gain_low"], rows["c_gain_high"]
    return [
        table(
            "marker-gains",
            "What each marker adds to the covariates: Harrell's C out of sample "
            f"({cohort_name(rows['c_cohort'].iloc[0])}), on the same patients.",
            [
                words("Marker", rows["marker"]),
                counts("n", rows["adjusted_n"]),
                numbers("C of the covariates", lambda c: fixed(c, 3), rows["c_covariates"]),
                numbers("C with the marker", lambda c: fixed(c, 3), rows["c_with_marker"]),
                numbers("Gain (95% CI)", partial(estimate, decimals=3), *gain),
            ],
            sortable=len(rows) >= SORTABLE_FROM,
        )
    ]


def _cut_points(files: EndpointFiles) -> list[Block]:
    cuts = files.rows("cut_points")
    if cuts.empty:
        return []
    return [
        table(
            "cut-points",
            "The cut that best separates survival, for each marker. Its p is corrected for the search. A "
            "searched cut needs confirming in other patients; cut_points.csv has it unrounded.",
            [
                words("Marker", cuts["marker"]),
                numbers("Cut", cut_value, cuts["cut"]),
                counts("At or below", cuts["n_low"]),
                counts("Above", cuts["n_high"]),
                numbers("Statistic", fixed, cuts["statistic"]),
                numbers("Corrected p", p_value, cuts["p"]),
                *([numbers("q", p_value, cuts["q"])] if len(cuts) > 1 else []),
            ],
            sortable=len(cuts) >= SORTABLE_FROM,
        )
    ]


def _marker(files: EndpointFiles, figures: FigureFolder, marker: str, index: int) -> Section:
    name = f"marker-{index}-{file_name(marker)}"
    own = files.rows("curves", variable=marker, subgroup="").query("kind != 'risk'")
    blocks: list[Block] = []
    for n, curve in enumerate(own.query("kind != 'best'").itertuples(), 1):
        caption = (
            f"{curves.title(curve)}: {files.measure.lower()} and cumulative hazard. "
            f"{curves.how_to_read(files)}"
        )
        panels = curves.with_hazard(curves.panel(files, curve))
        effect = _split_effect(files, curve)
        blocks.append(figures.add(f"{name}-curves-{n}", caption + effect, plots.survival, panels))
    scan, best = files.rows("cut_scan", marker=marker), files.row("curves", variable=marker, kind="best")
    if best and len(scan):
        caption = (
            f"The search for a cut of {marker}. The dashed line is the best cut. Curves at a searched "
            "cut lie "
            "further apart than they would in new patients, and only the corrected p allows for that."
        )
        values = files.rows("marker_values", marker=marker)["value"].dropna()
        data = marker, values, scan, best.cut, curves.panel(files, best)
        blocks.append(
            figures.add(f"{name}-cut", caption + _split_effect(files, best), plots.cut_search, *data)
        )
    if best and marker.startswith("ratio_"):
        caption = (
            f"{curves.title(best)}: {files.measure.lower()} and cumulative hazard. The search makes the "
            f"groups look further apart than they are. {curves.how_to_read(files)}"
        )
        panels = curves.with_hazard(curves.panel(files, best))
        blocks.append(figures.add(f"{name}-curves-best", caption, plots.survival, panels))
    if len(own):
        blocks.append(curves.survival_table(files, f"{name}-survival", f"{files.measure} by {marker}.", own))
    return Section(marker, blocks)


def _split_effect(files: EndpointFiles, curve: Any) -> str:
    term = files.row("cox", model=f"{curve.kind}_split", variable=curve.variable, cut=curve.cut)
    if term is None or pd.isna(term.hr):
        return ""
    if curve.kind == "best":
        return f" The hazard ratio of high against low, {ratio(term.hr)}, is exaggerated for the same reason."
    effect = hazard_ratio(term.hr, term.hr_low, term.hr_high)
    return f" Hazard ratio of high against low: {effect}, {p_equals(term.p)}."
