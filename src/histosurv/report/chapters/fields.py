"""The fields' TIL grades, and the maps behind them."""

import pandas as pd

from histosurv.inference.cell_map import CELL_COLORS
from histosurv.inference.field_grid import GRADES
from histosurv.measures.field_settings import GradeSettings
from histosurv.measures.fields import LEARNED, read_fields
from histosurv.measures.palette import CELL_MAP, GRADE_COLORS, GRADE_MAP
from histosurv.report.chapters.columns import counts, numbers, table, words
from histosurv.report.cohort_files import CohortFiles
from histosurv.report.document import Block, Images, Section, Table, Text
from histosurv.report.pictures import for_print, swatches
from histosurv.report.plots.canvas import FigureFolder
from histosurv.report.wording import percent
from histosurv.survival.wording import count

_MOST_SLIDES = 12
_PICTURE_PT = 110
_NOT_REFITTED = "Fields were scored on the configured scale, not on the refitted one."
_CELL_NAMES = {"tumor": "Tumour cells", "lymphocyte": "Lymphocytes", "stromal": "Stromal cells"}


def chapter(cohort: CohortFiles, figures: FigureFolder) -> Section | None:
    slides = _slides(cohort)
    if slides.empty:
        return None
    graded, source = slides[slides["graded_fields"] > 0], slides["grade_source"].iloc[0]
    blocks: list[Block] = [Text(" ".join(methods(cohort)))] if len(graded) else []
    if lacking := int((slides["fields"] == 0).sum()):
        remedy = "a model trained on smaller fields" if source == LEARNED else "a smaller grades.field_um"
        blocks.append(
            Text(
                f"Of {count(len(slides), 'slide')}, {lacking:,} had no field that is over half tissue, and "
                f"so no grades. That is usual for cores and needle biopsies, which need {remedy}. Their TIL "
                "scores do not depend on fields.",
                "note",
            )
        )
    if len(graded):
        blocks += [_shares(slides, source), _maps(cohort, graded, source)]
    elif lacking < len(slides):
        blocks.append(Text("No field had both tumour and enough stroma, so none has a grade.", "note"))
    return Section(f"TIL grades ({source})", blocks)


def methods(cohort: CohortFiles) -> list[str]:
    slides = _slides(cohort)
    if slides.empty or not slides["graded_fields"].any():
        return []
    first = slides.iloc[0]
    field_um = read_fields(cohort.folder / "slides" / first["slide_id"]).attrs["field_um"]
    fields = (
        f"Slides were cut into square fields of {field_um:,.4g} µm. Those that were over half usable tissue, "
        "and had tumour and enough stroma for a TIL score, were graded."
    )
    if first["grade_source"] == LEARNED:
        card = cohort.provenance["models"]["grades"]
        return [fields, f"The grades are learned, by the model “{card['name']}”. {card['limits']}".strip()]
    rule = GradeSettings.model_validate(cohort.provenance["config"]["grades"])
    return [
        fields,
        f"The grades are rule-derived, not a pathologist's: “{GRADES['none']}” below a stromal TIL score of "
        f"{rule.slight_from:g}%, “{GRADES['marked']}” from {rule.marked_from:g}%, and “{GRADES['slight']}” "
        "between.",
        *([_NOT_REFITTED] if cohort.refit and cohort.refit.scale_per_mm2 else []),
    ]


def _slides(cohort: CohortFiles) -> pd.DataFrame:
    """Those in which fields were looked for."""
    slides = cohort.measured
    return slides[slides["fields"].notna()] if "fields" in slides else slides.iloc[:0]


def _shares(slides: pd.DataFrame, source: str) -> Table:
    columns = [
        words("Slide", slides["slide_id"]),
        counts("Fields", slides["fields"]),
        counts("Graded", slides["graded_fields"]),
        *(numbers(name.capitalize(), percent, slides[f"grade_{key}_share"]) for key, name in GRADES.items()),
        words("Note", slides["grade_note"]),
    ]
    return table("grades", f"Each {source} grade's share of a slide's graded fields.", columns, sortable=True)


def _maps(cohort: CohortFiles, graded: pd.DataFrame, source: str) -> Images:
    shown = graded.nlargest(_MOST_SLIDES, "graded_fields").sort_index()["slide_id"]
    items = [
        (f"{name}: {title}", for_print((cohort.folder / "slides" / name / file).read_bytes(), _PICTURE_PT))
        for name in shown
        for title, file in (("cells", CELL_MAP), ("grades", GRADE_MAP))
    ]
    caption = f"Cell density maps, and {source} grades. A field that is only outlined has no grade."
    if len(shown) < len(graded):
        caption += f" These {len(shown)} slides have the most graded fields; all maps are under slides/."
    legend = {_CELL_NAMES[name]: color for name, color in CELL_COLORS.items()}
    legend |= {GRADES[name].capitalize(): color for name, color in GRADE_COLORS.items()}
    return Images(items, caption, swatches(legend))
