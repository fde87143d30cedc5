"""The markers again, within the levels of other columns."""

from typing import Any

import pandas as pd

from histosurv.report.chapters import curves
from histosurv.report.chapters.columns import counts, hazard_ratios, messages, numbers, table, words
from histosurv.report.chapters.markers import term_row
from histosurv.report.document import Block, Section, Text
from histosurv.report.endpoint_files import EndpointFiles
from histosurv.report.plots import curves as plots
from histosurv.report.plots.canvas import FigureFolder
from histosurv.report.plots.forest import Row, forest
from histosurv.report.wording import file_name, p_equals, p_value

MOST_FORESTS, MOST_CURVES = 3, 6


def chapter(files: EndpointFiles, figures: FigureFolder) -> list[Section]:
    terms = files.rows("subgroups")
    if terms.empty:
        return []
    terms = pd.concat([rows for _, rows in terms.groupby("marker", sort=False)])
    first = ~terms.duplicated(["marker", "subgroup"])
    blocks: list[Block] = [
        Text(
            "Whether a marker acts differently in subgroups is told by the test of interaction, not by which "
            "subgroups reach a small p. These tests are exploratory, and are not adjusted for their number."
        ),
        table(
            "subgroups",
            "Hazard ratios within subgroups.",
            [
                words("Marker", terms["marker"].where(first)),
                words("Per", terms["per"].where(first)),
                words("Subgroup", terms["subgroup"] + ": " + terms["subgroup_level"]),
                words("Level", map(_contrast, terms.itertuples())),
                counts("n", terms["n"]),
                counts("Events", terms["events"]),
                hazard_ratios("Hazard ratio (95% CI)", terms),
                numbers("p", p_value, terms["p"]),
                numbers("p of interaction", p_value, terms["p_interaction"]).only(first),
                messages("Note", terms["note"]),
            ],
        ),
    ]
    markers = terms.dropna(subset="hr")["marker"].unique()
    for index, marker in enumerate(markers[:MOST_FORESTS], 1):
        own = terms[terms["marker"] == marker]
        per = own["per"].iloc[0]
        caption = f"{marker} within subgroups" + (f", per {per}." if per else ".")
        blocks.append(figures.add(f"subgroups-{index}-{file_name(marker)}", caption, forest, _rows(own)))
    if len(markers) > MOST_FORESTS:
        blocks.append(Text(f"The first {MOST_FORESTS} of {len(markers)} markers are drawn.", "note"))
    return [Section("Subgroups", blocks + _curves(files, figures))]


def _contrast(term: Any) -> str:
    return f"{term.level} vs {term.reference}" if term.level else ""


def _rows(terms: pd.DataFrame) -> list[Row]:
    rows = []
    for subgroup, own in terms.groupby("subgroup", sort=False):
        p = own["p_interaction"].iloc[0]
        rows.append(
            Row(str(subgroup), heading=True, remark="" if pd.isna(p) else p_equals(p, "interaction p"))
        )
        rows += [
            term_row(", ".join(filter(None, (t.subgroup_level, _contrast(t)))), t) for t in own.itertuples()
        ]
    return rows


def _curves(files: EndpointFiles, figures: FigureFolder) -> list[Block]:
    within = files.rows("curves").query("subgroup != ''")
    if within.empty:
        return []
    marker = within["variable"].iloc[0]
    own = within[within["variable"] == marker]
    panels = [curves.panel(files, curve) for curve in own.head(MOST_CURVES).itertuples()]
    which = "subgroups" if len(own) <= MOST_CURVES else f"the first {MOST_CURVES} of {len(own)} subgroups"
    caption = (
        f"{files.measure} by {marker} in {which}, with the whole cohort's groups. {curves.how_to_read(files)}"
    )
    return [figures.add("subgroup-curves", caption, plots.survival, panels)]
