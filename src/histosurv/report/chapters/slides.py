"""The slides: which were measured, how good they were, what was found, and the gallery."""

from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import quote

import pandas as pd

from histosurv.report.chapters.columns import counts, messages, numbers, table, words
from histosurv.report.cohort_files import CohortFiles
from histosurv.report.document import Block, Gallery, Picture, Section, Table, Text
from histosurv.report.pictures import embedded_overlay
from histosurv.report.plots import slides as plots
from histosurv.report.plots.canvas import FigureFolder
from histosurv.report.wording import estimate, fixed, listing, number, percent, span, text
from histosurv.survival.wording import count

LEGEND = (
    ("#D7191C", "Tumour (outlined, paler)"),
    ("#2C7BB6", "Scored stroma (outlined)"),
    ("#00C853", "Lymphocytes (dots)"),
    ("#9E9E9E", "Excluded (shaded)"),
)
ARTEFACTS = {"ink": "Ink", "blur": "Blur", "fold": "Folds", "unreadable": "Unreadable tiles"}
MEASURES = {
    "til_score": "Stromal TIL score (%)",
    "til_density": "Lymphocytes per mm² of stroma",
    "tumor_til_density": "Lymphocytes per mm² of tumour",
    "tissue_mm2": "Tissue (mm²)",
    "tumor_mm2": "Tumour (mm²)",
    "stroma_mm2": "Scored stroma (mm²)",
}


def quality(cohort: CohortFiles, figures: FigureFolder) -> Section:
    return Section(
        "Slide quality",
        [*_status(cohort), *_artefacts(cohort), *_make_up(cohort), *_flags(cohort, figures)],
    )


def status_sentence(cohort: CohortFiles) -> str:
    n = cohort.slides["status"].value_counts()
    problems = {
        "failed": n.get("failed", 0),
        "unfinished": n.get("unfinished", 0),
        "flagged": cohort.flagged.sum(),
    }
    rest = listing(f"{slides:,} {state}" for state, slides in problems.items() if slides)
    measured = f"{n.get('ok', 0):,} of {count(len(cohort.slides), 'slide')} measured"
    return f"{measured}; {rest or 'none failed or flagged'}."


def _status(cohort: CohortFiles) -> list[Block]:
    measured = cohort.measured
    lists = [
        (
            "slides-not-measured",
            "Slides that were not measured. A failed slide has a fault of its own; an unfinished one is "
            "tried again by the next run.",
            cohort.slides[cohort.slides["status"] != "ok"],
            {"status": "Status", "reason": "Reason"},
        ),
        (
            "slides-without-score",
            "Measured slides that have no TIL score. They are not counted as 0.",
            measured[measured["til_score"].isna()],
            {"til_note": "Reason"},
        ),
        (
            "slides-not-pooled",
            "Measured slides that do not count toward their patient.",
            measured[~measured["pooled"].astype(bool)],
            {"pool_note": "Reason"},
        ),
    ]
    return [Text(status_sentence(cohort)), *(_slide_list(*entry) for entry in lists if len(entry[2]))]


def _slide_list(name: str, caption: str, slides: pd.DataFrame, titles: dict[str, str]) -> Table:
    ids = [words("Slide", slides["slide_id"]), words("Patient", slides["patient_id"])]
    return table(name, caption, ids + [messages(title, slides[column]) for column, title in titles.items()])


def _artefacts(cohort: CohortFiles) -> list[Block]:
    slides = cohort.measured
    if slides.empty:
        return []
    kinds = ARTEFACTS | {"excluded": "All excluded area"}
    areas = slides[[f"{kind}_mm2" for kind in kinds]].astype(float)
    excluded = {*cohort.provenance["config"]["qc"]["exclude"], "unreadable", "excluded"}
    share = partial(percent, decimals=1)
    tissue = slides["tissue_mm2"].astype(float)
    return [
        table(
            "artefacts",
            f"Artefacts on the measured slides, beside {number(tissue.sum())} mm² of tissue. Kinds can "
            "overlap. The excluded area also holds any regions that annotations exclude.",
            [
                words("Kind", kinds.values()),
                words("Left out of scores", ("yes" if kind in excluded else "no" for kind in kinds)),
                counts("Slides with any", (areas > 0).sum().where(areas.count() > 0)),
                numbers("Total (mm²)", number, areas.sum(min_count=1)),
                numbers("Most on a slide (mm²)", number, areas.max()),
                numbers("Most, as a share of its tissue", share, areas.div(tissue[tissue > 0], axis=0).max()),
            ],
        )
    ]


def _make_up(cohort: CohortFiles) -> list[Block]:
    if cohort.measured.empty:
        return []
    kinds = ["scanner", "stain", "specimen", "preparation"]
    slides = cohort.measured.assign(**{kind: cohort.measured[kind].map(text) for kind in kinds})
    groups = slides.groupby(kinds).agg(n=("slide_id", "size"), low=("mpp", "min"), high=("mpp", "max"))
    groups = groups.reset_index()
    return [
        table(
            "slide-kinds",
            "The measured slides by scanner and kind.",
            [
                *(words(kind.capitalize(), groups[kind]) for kind in kinds),
                counts("Slides", groups["n"]),
                numbers("Scale (µm per pixel)", _scales, groups["low"], groups["high"]),
            ],
        )
    ]


def _scales(low: float, high: float) -> str:
    return number(low) if number(low) == number(high) else span(number(low), number(high))


def _flags(cohort: CohortFiles, figures: FigureFolder) -> list[Block]:
    slides, flagged = cohort.measured, cohort.flagged
    blocks: list[Block] = []
    if flagged.any():
        caption = "Flagged slides. A flag asks for a look at the overlay, and does not remove the slide."
        blocks.append(_slide_list("slides-flagged", caption, slides[flagged], {"qc_flags": "Flags"}))
    if slides["color_a"].count() >= 5:
        caption = (
            "The tissue colour of each slide, in CIELAB. A cluster apart from the rest may be another "
            "staining batch or scanner, which can shift the scores."
        )
        blocks.append(figures.add("slide-colours", caption, plots.colours, slides, flagged))
    return blocks


def measures(cohort: CohortFiles, figures: FigureFolder) -> Section:
    patients = cohort.patients
    values = patients[list(MEASURES)].astype(float)
    if not values.count().any():
        return Section("Measures", [Text("No patient has a measure.", "warning")])
    blocks: list[Block] = [
        Text(
            "Lymphocytes per mm² of stroma is the measurement. The TIL score turns it into a share of the "
            "stroma's area by a fixed area for each cell, and so depends on that convention. A patient's "
            "value pools the counts and areas of their slides."
        ),
        table(
            "measures",
            "The measures over patients.",
            [
                words("Measure", MEASURES.values()),
                counts("Patients", values.count()),
                counts("Without a value", values.isna().sum()),
                *(
                    numbers(title, number, values.quantile(share))
                    for title, share in {"Least": 0, "Q1": 0.25, "Median": 0.5, "Q3": 0.75, "Most": 1}.items()
                ),
            ],
        ),
    ]
    if values["til_score"].count() >= 5:
        titles = dict(list(MEASURES.items())[:3])
        caption = f"How the TIL measures are spread over {count(values['til_score'].count(), 'patient')}."
        blocks.append(figures.add("measures", caption, plots.histograms, patients, titles))
    unscored = patients.loc[values["til_score"].isna(), "patient_id"]
    if len(unscored):
        blocks.append(Text(f"Patients without a TIL score: {listing(unscored, 20)}.", "note"))
    return Section("Measures", blocks)


def gallery(cohort: CohortFiles) -> Section:
    slides, measured = cohort.slides, cohort.measured
    score = slides["til_score"], slides["til_score_low"], slides["til_score_high"]
    notes = slides[["reason", "til_note", "pool_note", "qc_flags"]].itertuples(index=False)
    overview = table(
        "slides",
        "Every slide. The TIL score's interval reflects how unevenly the cells lie, not the networks' error.",
        [
            words("Slide", slides["slide_id"]),
            words("Patient", slides["patient_id"]),
            words("Status", slides["status"]),
            *(numbers(MEASURES[c], number, slides[c]) for c in ("tissue_mm2", "tumor_mm2", "stroma_mm2")),
            numbers("TILs per mm²", number, slides["til_density"]),
            numbers("TIL score, % (interval)", partial(estimate, decimals=1), *score),
            messages("Notes", ("; ".join(filter(None, map(text, row))) for row in notes)),
        ],
        sortable=True,
    )
    folder = cohort.folder / "slides"
    pictures = [_picture(slide, folder, len(measured)) for slide in measured.itertuples()]
    return Section("Slide gallery", [Gallery(overview, pictures, LEGEND)])


def _picture(slide: Any, folder: Path, slides: int) -> Picture:
    score = "no TIL score" if pd.isna(slide.til_score) else f"TIL score {fixed(slide.til_score, 1)}%"
    patient = "" if slide.patient_id == slide.slide_id else f"{slide.patient_id} · "
    flag = " · flagged" if text(slide.qc_flags) else ""
    return Picture(
        row=slide.Index,
        title=slide.slide_id,
        caption=patient + score + flag,
        jpeg=embedded_overlay(folder / slide.slide_id, slides),
        link=f"../slides/{quote(slide.slide_id)}/overlay.jpg",
    )
