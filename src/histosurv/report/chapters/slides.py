"""The slides: which were measured, how good they were, and the gallery."""

from functools import partial
from typing import Any
from urllib.parse import quote

import pandas as pd

from histosurv.measures.columns import BY_CORE, NOTES, RATIOS
from histosurv.report.chapters.columns import counts, messages, numbers, table, words
from histosurv.report.chapters.measures import EXCLUDED, LEGENDS, RATIO_TITLES, TIL_TITLES
from histosurv.report.cohort_files import CohortFiles, is_array, stain_name
from histosurv.report.document import Block, Gallery, Picture, Section, Table, Text
from histosurv.report.pictures import embedded_overlay
from histosurv.report.plots import slides as plots
from histosurv.report.plots.canvas import FigureFolder
from histosurv.report.wording import estimate, fixed, listing, number, percent, span, text
from histosurv.survival.wording import count

ARTEFACTS = {"ink": "Ink", "blur": "Blur", "fold": "Folds", "unreadable": "Unreadable tiles"}
_HEADLINES = {
    "til": ("score", "TIL score", ["til_score"]),
    "ratios": ("ratios", "tissue ratios", list(RATIOS)),
    "dab": ("dab", "DAB measures", ["dab_share"]),
}


def quality(cohort: CohortFiles, figures: FigureFolder) -> Section:
    return Section(
        "Slide quality",
        [*_status(cohort), *_cores(cohort), *_artefacts(cohort), *_make_up(cohort), *_flags(cohort, figures)],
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
        *(
            (
                f"slides-without-{name}",
                f"Measured slides that have no {what}. They are not counted as 0.",
                measured[
                    measured["stain"].isin(stains)
                    & measured[values].isna().all(axis=1)
                    & (measured[NOTES[kind]] != BY_CORE)
                ],
                {NOTES[kind]: "Reason"},
            )
            for kind, (name, what, values) in _HEADLINES.items()
            if (stains := cohort.stains_with(kind))
        ),
        (
            "slides-not-pooled",
            "Measured slides that count toward no patient.",
            measured[~measured["pooled"].astype(bool) & _has_measures(cohort, measured)],
            {"pool_note": "Reason"},
        ),
    ]
    return [Text(status_sentence(cohort)), *(_slide_list(*entry) for entry in lists if len(entry[2]))]


def _has_measures(cohort: CohortFiles, slides: pd.DataFrame) -> pd.Series:
    """Whether anything is measured on a slide's stain. One that only feeds the signature lacks nothing."""
    return slides["stain"].isin([stain for kind in NOTES for stain in cohort.stains_with(kind)])


def _slide_list(name: str, caption: str, slides: pd.DataFrame, titles: dict[str, str]) -> Table:
    ids = [words("Slide", slides["slide_id"]), words("Patient", _patients(slides))]
    return table(name, caption, ids + [messages(title, slides[column]) for column, title in titles.items()])


def cores_sentence(cohort: CohortFiles) -> str:
    """Of the microarrays that were measured, and without their controls."""
    states = cohort.cores.loc[cohort.cores["patient_id"] != "", "status"]
    left_out = states[states != "ok"].value_counts().sort_index()
    rest = listing(f"{n:,} {'with ' * state.startswith('too ')}{state}" for state, n in left_out.items())
    return f"{(states == 'ok').sum():,} of {count(len(states), 'core')} measured; {rest or 'none left out'}."


def _cores(cohort: CohortFiles) -> list[Block]:
    if cohort.cores.empty:
        return []
    cores = cohort.cores[(cohort.cores["status"] != "ok") & (cohort.cores["patient_id"] != "")]
    titles = {
        "slide_id": "Slide",
        "core": "Core",
        "patient_id": "Patient",
        "status": "Status",
        "reason": "Reason",
    }
    columns = [
        (messages if name == "reason" else words)(title, cores[name]) for name, title in titles.items()
    ]
    caption = "Cores that were left out. Their patients' values come from their other cores, if any."
    lists = [table("cores-left-out", caption, columns, sortable=len(cores) > 12)] if len(cores) else []
    return [Text(cores_sentence(cohort)), *lists]


def _artefacts(cohort: CohortFiles) -> list[Block]:
    slides = cohort.measured
    if slides.empty:
        return []
    kinds = ARTEFACTS | {"excluded": "All excluded area"}
    areas = slides[[f"{kind}_mm2" for kind in kinds]].astype(float)
    excluded = {*cohort.provenance["config"]["qc"]["exclude"], "unreadable", "excluded"}
    left_out = {kind: "yes" if kind in excluded else "no" for kind in kinds}
    if "ink" in excluded and set(slides["stain"]) != {"HE"}:
        left_out["ink"] = "on H&E only"
    share = partial(percent, decimals=1)
    tissue = slides["tissue_mm2"].astype(float)
    return [
        table(
            "artefacts",
            f"Artefacts on the measured slides, beside {number(tissue.sum())} mm² of tissue. Kinds can "
            "overlap. The excluded area also holds any regions that annotations exclude"
            + (", and a microarray's tissue outside its measured cores." if cohort.has_arrays else "."),
            [
                words("Kind", kinds.values()),
                words("Left out of scores", left_out.values()),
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
    slides["stain"] = slides["stain"].map(stain_name)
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
    he = slides["stain"] == "HE"
    if slides.loc[he, "color_a"].count() >= 5:
        caption = (
            "The tissue colour of each H&E slide, in CIELAB. A cluster apart from the rest may be another "
            "staining batch or scanner, which can shift the scores."
        )
        blocks.append(figures.add("slide-colours", caption, plots.colours, slides[he], flagged[he]))
    return blocks


def gallery(cohort: CohortFiles) -> Section:
    slides, measured = cohort.slides, cohort.measured
    score = slides["til_score"], slides["til_score_low"], slides["til_score_high"]
    plain = {
        "ratio_immune_tumor": RATIO_TITLES["ratio_immune_tumor"],
        "dab_cells_per_mm2": "DAB cells per mm²",
    }
    caption = "Every slide."
    if score[0].count():
        caption += " The TIL score's interval reflects how unevenly the cells lie, not the networks' error."
        caption += " Sort by model uncertainty to see which overlays to look at first."
    if cohort.has_arrays:
        caption += " A microarray's measures are in cohort/cores."
    overview = table(
        "slides",
        caption,
        [
            words("Slide", slides["slide_id"]),
            words("Patient", _patients(slides)),
            *([words("Stain", slides["stain"].map(stain_name))] if set(slides["stain"]) != {"HE"} else []),
            words("Status", slides["status"]),
            counts("Cores", slides["cores"]),
            *(numbers(TIL_TITLES[c], number, slides[c]) for c in ("tissue_mm2", "tumor_mm2", "stroma_mm2")),
            numbers("TILs per mm²", number, slides["til_density"]),
            numbers("TIL score, % (interval)", partial(estimate, decimals=1), *score),
            numbers("Model uncertainty", partial(fixed, decimals=2), slides["model_uncertainty"]),
            *(numbers(title, number, slides[column]) for column, title in plain.items() if column in slides),
            *([numbers("DAB area, %", number, 100 * slides["dab_share"])] if "dab_share" in slides else []),
            messages("Notes", _notes(cohort)),
        ],
        sortable=True,
    )
    pictures = [_picture(slide, cohort, len(measured)) for slide in measured.itertuples()]
    legend = [entry for kind in LEGENDS if kind in set(measured["overlay"]) for entry in LEGENDS[kind]]
    return Section("Slide gallery", [Gallery(overview, pictures, [*legend, EXCLUDED])])


def _patients(slides: pd.DataFrame) -> pd.Series:
    return slides["patient_id"].mask(is_array(slides), "(microarray)")


def _notes(cohort: CohortFiles) -> list[str]:
    """Without those on a measure that does not apply to the slide, or on a ratio that is not shown."""
    slides = cohort.slides
    if "ratio_immune_tumor" in slides:
        slides = slides.assign(ratios_note=slides["ratios_note"].where(slides["ratio_immune_tumor"].isna()))
    measured = slides["status"] == "ok"
    own = [
        slides[note].where(measured & slides["stain"].isin(stains) & (slides[note] != BY_CORE))
        for kind, note in NOTES.items()
        if (stains := cohort.stains_with(kind))
    ]
    unpooled = slides["pool_note"].where(_has_measures(cohort, slides))
    rows = zip(slides["reason"], *own, unpooled, slides["qc_flags"], strict=True)
    return ["; ".join(filter(None, dict.fromkeys(map(text, row)))) for row in rows]


def _picture(slide: Any, cohort: CohortFiles, slides: int) -> Picture:
    parts = [
        "" if slide.patient_id == slide.slide_id else slide.patient_id,
        "" if slide.stain == "HE" else slide.stain,
        _headline(slide),
        "flagged" if text(slide.qc_flags) else "",
    ]
    return Picture(
        row=slide.Index,
        title=slide.slide_id,
        caption=" · ".join(filter(None, parts)),
        jpeg=embedded_overlay(cohort.slide_folder(slide.slide_id), slides),
        link=f"../slides/{quote(slide.slide_id)}/overlay.jpg",
    )


def _headline(slide: Any) -> str:
    """The measure that the overlay shows."""
    if slide.tma_map:
        return f"{count(int(slide.cores), 'core')} measured"
    if slide.overlay == "til" and pd.notna(slide.til_score):
        return f"TIL score {fixed(slide.til_score, 1)}%"
    if slide.overlay == "dab" and pd.notna(slide.dab_share):
        return f"DAB area {number(100 * slide.dab_share, 2)}%"
    if slide.overlay == "ratios" and pd.notna(slide.ratio_tumor_core):
        return f"{percent(slide.ratio_tumor_core)} tumour"
    return {"til": "no TIL score", "ratios": "no share of tumour"}.get(slide.overlay, "no measures")
