"""What was found: the TIL measures, the tissue ratios and DAB, over patients."""

from collections.abc import Callable, Mapping
from pathlib import Path

import numpy as np
import pandas as pd

from histosurv.measures import palette
from histosurv.measures.border import OUTER_MARGIN_UM
from histosurv.measures.columns import BANDS, RATIOS, TISSUES
from histosurv.report.chapters.columns import counts, numbers, table, words
from histosurv.report.cohort_files import CohortFiles, stain_name
from histosurv.report.document import Block, Images, Section, Table, Text
from histosurv.report.pictures import embedded, swatches
from histosurv.report.plots import slides as plots
from histosurv.report.plots.canvas import FigureFolder
from histosurv.report.wording import listing, number, sentence
from histosurv.survival.wording import count

TIL_TITLES = {
    "til_score": "Stromal TIL score (%)",
    "til_density": "Lymphocytes per mm² of stroma",
    "tumor_til_density": "Lymphocytes per mm² of tumour",
    "margin_til_density": "Lymphocytes per mm² of the outer margin",
    "til_area_percent": "Stroma covered by lymphocytes (% of area)",
    "tumor_stroma_ratio": "Tumour / scored stroma, within the border",
    "tissue_mm2": "Tissue (mm²)",
    "tumor_mm2": "Tumour (mm²)",
    "stroma_mm2": "Scored stroma (mm²)",
    "margin_mm2": "Stroma of the outer margin (mm²)",
}
_BAND_TITLES = dict(
    zip(
        BANDS,
        ["Tumour, over 50 µm", "Tumour, 0–50 µm"]
        + [f"Stroma, {span} µm" for span in ("0–50", "50–100", "100–250", "250–500")],
        strict=True,
    )
)
_TISSUE_NAMES = {name: name for name in TISSUES} | {"tumor": "tumour", "core": "all tissue"}
RATIO_TITLES = {
    column: " / ".join(_TISSUE_NAMES[name] for name in parts).capitalize() for column, parts in RATIOS.items()
} | {"ratio_tumor_stroma": "Tumour / stroma patches"}
_DAB_TITLES = {"dab_share": "Positive share of the tissue", "dab_cells_per_mm2": "Positive cells per mm²"}

_RATIO_OFFSET = 0.01
_FEWEST_TO_PLOT = 5
_MOST_PICTURES = 12
_BOXES = "A box holds the median and the middle half; whiskers reach up to 1.5 times its length further."
_TWO_RATIOS = (
    "“Tumour / stroma patches” (ratio_tumor_stroma) counts the stroma of the whole section, without patches "
    "of immune cells. It is not “Tumour / scored stroma” (tumor_stroma_ratio), which the region model "
    "measures within the tumour's border, inflamed stroma included."
)


LEGENDS = {
    "til": swatches(
        {
            "Tumour (outlined, paler)": palette.TUMOR,
            "Scored stroma (outlined)": palette.STROMA,
            "The tumour's border (line)": palette.BORDER,
            "Outer margin (tinted)": palette.MARGIN,
            "Necrosis (tinted)": palette.NECROSIS,
            "Lymphocytes (dots)": palette.LYMPHOCYTE,
        }
    ),
    "ratios": swatches(
        {f"{_TISSUE_NAMES[name].capitalize()} patches": palette.TISSUES[name] for name in TISSUES}
    ),
    "dab": swatches({"DAB-positive": palette.DAB_AREA, "Positive cells (dots)": palette.DAB_CELL}),
}
EXCLUDED = ("#9E9E9E", "Excluded (shaded)")


def chapter(cohort: CohortFiles, figures: FigureFolder) -> Section:
    parts: dict[str, tuple[str, Callable[[CohortFiles, pd.DataFrame, FigureFolder], list[Block]]]] = {
        "til": ("Tumour-infiltrating lymphocytes", _tils),
        "ratios": ("Tissue ratios", _ratios),
        "dab": ("DAB", _dab),
    }
    blocks: list[Block] = list(_without_model(cohort))
    if not cohort.patient_stains["measured_mm2"].count():
        return Section("Measures", [Text("No patient has a measure.", "warning"), *blocks])
    pooled = "slides and cores" if cohort.has_arrays else "slides"
    blocks.insert(0, Text(f"A patient's value pools the counts and areas of their {pooled} of one stain."))
    for kind, (title, write) in parts.items():
        if len(rows := cohort.patients_with(kind)):
            blocks.append(Section(title, write(cohort, rows, figures)))
    return Section("Measures", blocks)


def _without_model(cohort: CohortFiles) -> list[Text]:
    """The stains that an analysis was asked for and cannot serve."""
    texts, slides = [], cohort.measured
    if "til" in cohort.analyses and not cohort.stains_with("til"):
        texts.append(Text("There is no TIL score, as no slide is H&E.", "note"))
    if "ratios" in cohort.analyses:
        unserved = slides[~slides["stain"].isin(cohort.stains_with("ratios"))]
        for note, stains in unserved.groupby("ratios_note")["stain"]:
            texts.append(
                Text(f"No ratios for {listing(stains.unique(), 20)}: {sentence(str(note))}", "warning")
            )
    return texts


def _spread(name: str, caption: str, rows: pd.DataFrame, titles: Mapping[str, str]) -> Table:
    """A row for each stain and measure."""
    values = [
        (stain_name(stain), title, own[column].astype(float))
        for stain, own in rows.groupby("stain", sort=False)
        for column, title in titles.items()
    ]
    stains, measures, series = zip(*values, strict=True)
    shares = {"Least": 0, "Q1": 0.25, "Median": 0.5, "Q3": 0.75, "Most": 1}
    return table(
        name,
        caption,
        [
            words("Stain", stains if set(stains) != {"H&E"} else [""] * len(stains)),
            words("Measure", measures),
            counts("Patients", (one.count() for one in series)),
            counts("Without a value", (one.isna().sum() for one in series)),
            *(
                numbers(title, number, (one.quantile(share) for one in series))
                for title, share in shares.items()
            ),
        ],
    )


def _by_stain(rows: pd.DataFrame, values: pd.Series) -> dict[str, pd.Series]:
    return {stain_name(stain): own.dropna() for stain, own in values.groupby(rows["stain"], sort=False)}


def _enough(rows: pd.DataFrame, columns: Mapping[str, str]) -> bool:
    return bool(rows.groupby("stain")[list(columns)].count().to_numpy().max() >= _FEWEST_TO_PLOT)


def _tils(cohort: CohortFiles, rows: pd.DataFrame, figures: FigureFolder) -> list[Block]:
    titles = TIL_TITLES | ({"necrosis_mm2": "Necrosis (mm²)"} if rows["necrosis_mm2"].count() else {})
    blocks: list[Block] = [
        Text(
            "Lymphocytes per mm² of the stroma within the tumour's border is the measurement. The TIL score "
            "puts it on the pathologists' scale, on which 80% means that 80% of the stroma shows a dense "
            "infiltrate. The area that the cells themselves cover is much less. The outer margin is the "
            f"stroma up to {OUTER_MARGIN_UM} µm outside the border, and is not in the score."
        ),
        _spread("measures", "The TIL measures over patients.", rows, titles),
    ]
    stain, first = cohort.main_til_rows()
    if (scored := first["til_score"].count()) >= _FEWEST_TO_PLOT:
        caption = f"How the TIL measures are spread over {count(scored, 'patient')}, on {stain}."
        blocks.append(
            figures.add("measures", caption, plots.histograms, first, dict(list(TIL_TITLES.items())[:3]))
        )
    if len(unscored := first.loc[first["til_score"].isna(), "patient_id"]):
        blocks.append(Text(f"Patients without a TIL score on {stain}: {listing(unscored, 20)}.", "note"))
    if rows[list(BANDS)].count().any():
        caption = "Lymphocytes per mm², by distance from the edge where tumour meets stroma"
        blocks.append(_spread("til-distance", f"{caption}.", rows, _BAND_TITLES))
        if _enough(first, _BAND_TITLES):
            boxes = {"": {title: first[column].dropna() for column, title in _BAND_TITLES.items()}}
            labels = {"": "Lymphocytes per mm²"}
            blocks.append(
                figures.add("til-distance", f"{caption}, on {stain}. {_BOXES}", plots.boxes, boxes, labels)
            )
    return blocks + _heat_maps(cohort)


def _spaced(slides: pd.DataFrame, by: list[str]) -> tuple[pd.DataFrame, str]:
    """A few slides from all over the order, so that none is picked for its looks; and words that say so."""
    slides = slides.sort_values(by, kind="stable")
    if len(slides) <= _MOST_PICTURES:
        return slides, ""
    places = np.linspace(0, len(slides) - 1, _MOST_PICTURES).round().astype(int)
    return slides.iloc[
        places
    ], f" These {_MOST_PICTURES} of {len(slides):,} are evenly spaced; slides/ has all."


def _maps(files: list[tuple[str, Path]], caption: str, legend: list[tuple[str, str]]) -> Images:
    across = 2 if len(files) <= 4 else 4
    return Images([(title, embedded(path, 1600 // across)) for title, path in files], caption, legend, across)


def _heat_maps(cohort: CohortFiles) -> list[Block]:
    slides = cohort.measured
    with_tumor = cohort.cores.loc[cohort.cores["tumor_mm2"] > 0, "slide_id"]
    shown, which = _spaced(
        slides[(slides["tumor_mm2"] > 0) | slides["slide_id"].isin(with_tumor)], ["til_density"]
    )
    if shown.empty:
        return []
    files = [(name, cohort.slide_folder(name) / palette.HEAT_MAP) for name in shown["slide_id"]]
    caption = (
        "Lymphocytes per mm² in tumour and in scored stroma, each smoothed apart by a Gaussian of "
        f"{palette.HEAT_SIGMA_UM} µm. The slides are in the order of their stromal density.{which}"
    )
    return [_maps(files, caption, swatches({f"from {low:,}": color for low, color in palette.HEAT.items()}))]


def _ratios(cohort: CohortFiles, rows: pd.DataFrame, figures: FigureFolder) -> list[Block]:
    blocks: list[Block] = [
        Text(
            "A ratio compares the areas of two kinds of tissue, as a patch model classed them. It is empty "
            "where there is nothing to divide by. Immune cells count only where they dominate a patch, so "
            "scattered ones add nothing. No ratio measures an antibody, whatever the stain."
        ),
        *([Text(_TWO_RATIOS)] if cohort.stains_with("til") else []),
        _spread("ratios", "The tissue ratios over patients.", rows, RATIO_TITLES),
    ]
    if _enough(rows, RATIO_TITLES):
        logs = rows[list(RATIOS)].add(_RATIO_OFFSET).apply(np.log2)
        boxes = {
            title: _by_stain(rows, logs[column])
            for column, title in RATIO_TITLES.items()
            if logs[column].count()
        }
        if rows["stain"].nunique() == 1:
            stain = stain_name(rows["stain"].iloc[0])
            boxes = {stain: {title: own[stain] for title, own in boxes.items()}}
        labels = dict.fromkeys(boxes, f"log2(ratio + {_RATIO_OFFSET})")
        caption = f"The logarithms of the patients' ratios, by stain. {_BOXES}"
        blocks.append(figures.add("ratios", caption, plots.boxes, boxes, labels))
    slides = cohort.measured
    classed = cohort.cores.loc[cohort.cores["ratio_tumor_core"].notna(), "slide_id"]
    shown, which = _spaced(
        slides[slides["ratio_tumor_core"].notna() | slides["slide_id"].isin(classed)],
        ["stain", "ratio_tumor_core"],
    )
    files = [
        (f"{name} ({stain_name(stain)})", cohort.slide_folder(name) / palette.overlay_name("ratios", first))
        for name, stain, first in shown[["slide_id", "stain", "overlay"]].to_numpy()
    ]
    caption = f"The tissue behind the ratios, by stain and by the slide's share of tumour.{which}"
    return [*blocks, _maps(files, caption, [*LEGENDS["ratios"], EXCLUDED])] if files else blocks


def _dab(cohort: CohortFiles, rows: pd.DataFrame, figures: FigureFolder) -> list[Block]:
    threshold = cohort.provenance["config"]["dab"]["threshold"]
    blocks: list[Block] = [
        Text(
            f"A pixel is positive where it is brown and its DAB has an optical density of {threshold:g} or "
            "more. No one threshold suits every antibody, and brown pigments such as melanin count too: look "
            "at the close-ups. The cell count suits separate cells; in a stained sheet, use the share."
        ),
        _spread("dab", "The DAB measures over patients.", rows, _DAB_TITLES),
    ]
    if _enough(rows, _DAB_TITLES):
        boxes = {title: _by_stain(rows, rows[column]) for column, title in _DAB_TITLES.items()}
        caption = f"The patients' DAB measures, by stain. {_BOXES}"
        blocks.append(figures.add("dab", caption, plots.boxes, boxes, dict.fromkeys(boxes, "")))
    slides = cohort.measured
    stained = slides[slides["stain"].isin(cohort.stains_with("dab")) & (slides["measured_mm2"] > 0)]
    shown, which = _spaced(stained, ["stain", "dab_share"])
    items = [
        (f"{name} ({stain})", embedded(cohort.slide_folder(name) / palette.DAB_DETAIL, 1000))
        for name, stain in shown[["slide_id", "stain"]].to_numpy()
    ]
    caption = (
        f"Each slide's field of {palette.DETAIL_UM} µm with most DAB, as scanned and as marked. It shows "
        f"what the threshold does, and is not typical of the slide.{which}"
    )
    return [*blocks, Images(items, caption, LEGENDS["dab"], across=2)] if items else blocks
