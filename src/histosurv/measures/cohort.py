"""The slide table, and the patient table that pools it."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from histosurv.cohort_sheet.pooling import choose_pooled
from histosurv.cohort_sheet.sheet import SlideRow
from histosurv.measures import columns, til
from histosurv.measures.settings import TilSettings
from histosurv.measures.slide import read_measures
from histosurv.quality.outliers import flag_outliers

_WAITING = "the slide is unfinished"


@dataclass(frozen=True)
class Unmeasured:
    status: str
    reason: str


def cohort_tables(
    sheet: Sequence[SlideRow], measured: Mapping[str, Path | Unmeasured], settings: TilSettings
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """`measured` has each slide's folder of measures, or why it has none."""
    rows: dict[str, dict[str, Any]] = {}
    tallies = {}
    for slide in sheet:
        row = {
            name: getattr(slide, name)
            for name in ("slide_id", "patient_id", "stain", "specimen", "preparation")
        }
        outcome = measured[slide.slide_id]
        if isinstance(outcome, Unmeasured):
            rows[slide.slide_id] = row | vars(outcome) | {"til_note": "the slide could not be measured"}
            continue
        values, tally = read_measures(outcome)
        rows[slide.slide_id] = row | values | {"status": "ok"}
        if tally:
            tallies[slide.slide_id] = tally

    # An unfinished slide still claims its place, so that a frozen section never stands in for it unnoticed.
    unfinished = {name for name, row in rows.items() if row["status"] == "unfinished"}
    notes = choose_pooled(sheet, {*tallies, *unfinished})
    by_patient = defaultdict(list)
    for name, row in rows.items():
        row |= {"pooled": name in tallies and not notes[name], "pool_note": notes[name]}
        if name in unfinished and not notes[name]:
            row["pool_note"] = _WAITING
        by_patient[row["patient_id"]].append(row)

    slides = _table(list(rows.values()), columns.SLIDES)
    he = slides["stain"] == "HE"
    for index, flags in flag_outliers(slides[he]).items():
        slides.at[index, "qc_flags"] = "; ".join(filter(None, [slides.at[index, "qc_flags"], flags]))
    patients = [{"patient_id": name} | _pool(own, tallies, settings) for name, own in by_patient.items()]
    return slides, _table(patients, columns.PATIENTS)


def _pool(
    slides: list[dict[str, Any]], tallies: dict[str, til.Tally], settings: TilSettings
) -> dict[str, Any]:
    if any(row["pool_note"] == _WAITING for row in slides):
        return {"slides": 0, "til_note": "one of the patient's slides is unfinished"}
    pooled = [row for row in slides if row["pooled"]]
    if not pooled:
        why = (row["pool_note"] if row["slide_id"] in tallies else row["til_note"] for row in slides)
        return {"slides": 0, "til_note": "; ".join(dict.fromkeys(why))}
    scores = til.score(til.pool([tallies[row["slide_id"]] for row in pooled]), settings)
    return {"slides": len(pooled), "tissue_mm2": sum(row["tissue_mm2"] for row in pooled)} | scores


def _table(rows: list[dict[str, Any]], types: dict[str, str]) -> pd.DataFrame:
    texts = {name: "" for name, kind in types.items() if kind == "str"}
    return pd.DataFrame([texts | row for row in rows], columns=list(types)).astype(types)
