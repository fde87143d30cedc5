"""The slide and core tables, and the patient tables that pool them."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from histosurv.cohort_sheet.pooling import choose_pooled
from histosurv.cohort_sheet.row import SlideRow
from histosurv.measures import columns, sums
from histosurv.measures.slide import Measured, read_measures
from histosurv.quality.outliers import flag_outliers

if TYPE_CHECKING:
    from histosurv.config import Config

_WAITING = "the slide is unfinished"
_NOTES = list(columns.NOTES.values())


@dataclass(frozen=True)
class Unmeasured:
    status: str
    reason: str
    patients: Sequence[str] = ()
    """Of a microarray: those that its map names."""


@dataclass(frozen=True)
class _Part:
    """A whole slide, a core, or a patient's place on a microarray that was not measured."""

    source: SlideRow
    """With the part's own patient."""
    row: dict[str, Any]
    sums: sums.Sums | None = None
    trouble: str = ""
    """Why it has no sums."""


def cohort_tables(
    sheet: Sequence[SlideRow],
    measured: Mapping[str, Path | Unmeasured],
    patients: Sequence[str],
    roles: columns.Roles,
    config: Config,
) -> dict[str, pd.DataFrame]:
    """By file name. `measured` has each slide's folder of measures, or why it has none."""
    slides, cores, parts = [], [], {}
    for slide in sheet:
        row, own_cores, parts[slide.slide_id] = _read(slide, measured[slide.slide_id])
        slides.append(row)
        cores += own_cores
    every_part = [part for own in parts.values() for part in own]
    _choose(every_part)
    for row in slides:
        if row["tma_map"]:
            own = [part.row for part in parts[row["slide_id"]]]
            row["pooled"] = any(core["pooled"] for core in own)
            row["pool_note"] = "" if row["pooled"] else _join(core["pool_note"] for core in own)

    groups = defaultdict(list)
    for part in every_part:
        groups[part.source.patient_id, part.source.stain].append(part)
    by_stain = {
        (patient, stain): _pool(groups[patient, stain], config)
        for patient in patients
        for stain in columns.in_order(roles)
        if (patient, stain) in groups
    }
    long = [{"patient_id": patient, "stain": stain} | row for (patient, stain), row in by_stain.items()]
    return {
        "slides": _flagged(_table(slides, columns.slide_types(config.analyses, roles))),
        "cores": _table(cores, columns.core_types(config.analyses, roles)),
        "patient_stains": _table(long, columns.patient_stain_types(config.analyses, roles)),
        "patients": _widen(by_stain, patients, roles, config),
    }


def _read(
    slide: SlideRow, outcome: Path | Unmeasured
) -> tuple[dict[str, Any], list[dict[str, Any]], list[_Part]]:
    """The slide's row, its cores' rows, and what it offers to patients."""
    row = {
        name: getattr(slide, name) for name in ("slide_id", "patient_id", "stain", "specimen", "preparation")
    }
    row["tma_map"] = slide.tma_map.name if slide.tma_map else ""
    if isinstance(outcome, Unmeasured):
        trouble = "the slide could not be measured"
        row |= {"status": outcome.status, "reason": outcome.reason} | dict.fromkeys(_NOTES, trouble)
        if not slide.tma_map:
            return row, [], [_Part(slide, row, None, trouble)]
        return (
            row,
            [],
            [_Part(replace(slide, patient_id=one), dict(row), None, trouble) for one in outcome.patients],
        )
    whole, cores = read_measures(outcome)
    row |= whole.row | {"status": "ok"}
    if not slide.tma_map:
        return row, [], [_Part(slide, row, whole.sums, "the slide has no measures")]
    common = {"slide_id": slide.slide_id, "stain": slide.stain, "pooled": False}
    cores = [Measured(common | core.row, core.sums) for core in cores]
    parts = [
        _Part(replace(slide, patient_id=core.row["patient_id"]), core.row, core.sums, _core_trouble(core.row))
        for core in cores
        if core.row["patient_id"]
    ]
    return row, [core.row for core in cores], parts


def _core_trouble(row: dict[str, Any]) -> str:
    return "the slide has no measures" if row["status"] == "ok" else f"the core is left out ({row['status']})"


def _choose(parts: Sequence[_Part]) -> None:
    """Fills in `pooled` and `pool_note`."""
    sources = [replace(part.source, slide_id=str(number)) for number, part in enumerate(parts)]
    # An unfinished slide still claims its place, so that a frozen section never stands in for it unnoticed.
    claims = [bool(part.sums) or part.row["status"] == "unfinished" for part in parts]
    notes = choose_pooled(sources, [str(number) for number, claim in enumerate(claims) if claim])
    for part, claim, note in zip(parts, claims, notes.values(), strict=True):
        why = (note or ("" if part.sums else _WAITING)) if claim else part.trouble
        part.row.update(pooled=not why, pool_note=why)


def _pool(parts: Sequence[_Part], config: Config) -> dict[str, Any]:
    """One patient's measures in one stain."""
    if any(part.row["pool_note"] == _WAITING for part in parts):
        return _empty("one of the patient's slides is unfinished")
    pooled = [part for part in parts if part.row["pooled"]]
    left_out = _join(part.row["pool_note"] for part in parts)
    if not pooled:
        # A slide that has measures was passed over; one that has none says why in each note.
        return _empty(left_out) | {
            note: _join((not part.sums and part.row.get(note)) or part.row["pool_note"] for part in parts)
            for note in _NOTES
        }
    row = sums.score(sums.pool([part.sums for part in pooled if part.sums]), config.til, config.ratios)
    kinds = {"til": "tumor_mm2", "ratios": "ratios_note", "dab": "dab_share"}
    lacking = [columns.NOTES[kind] for kind, column in kinds.items() if column not in row]
    missed = len(parts) - len(pooled)
    return row | {
        "slides": len({part.source.slide_id for part in pooled}),
        "cores": sum("core" in part.row for part in pooled),
        "pool_note": f"{missed} of {len(parts)} not pooled: {left_out}" if missed else "",
        **{note: pooled[0].row.get(note, "") for note in lacking},
    }


def _empty(why: str) -> dict[str, Any]:
    return {"slides": 0, "cores": 0} | dict.fromkeys(["pool_note", *_NOTES], why)


def _join(notes: Iterable[str]) -> str:
    return "; ".join(filter(None, dict.fromkeys(notes)))


def _widen(
    by_stain: Mapping[tuple[str, str], dict[str, Any]],
    patients: Sequence[str],
    roles: columns.Roles,
    config: Config,
) -> pd.DataFrame:
    blocks = [pd.DataFrame({"patient_id": patients}, dtype="str")]
    for stain in columns.in_order(roles):
        none = _empty(f"the patient has no {'H&E' if stain == 'HE' else stain} slide")
        rows = [by_stain.get((patient, stain), none) for patient in patients]
        table = _table(rows, columns.stain_types(stain, config.analyses, roles))
        blocks.append(table.add_suffix(columns.suffix(stain)))
    return pd.concat(blocks, axis=1)


def _flagged(slides: pd.DataFrame) -> pd.DataFrame:
    for index, flags in flag_outliers(slides[slides["stain"] == "HE"]).items():
        slides.at[index, "qc_flags"] = _join([slides.at[index, "qc_flags"], flags])
    return slides


def _table(rows: list[dict[str, Any]], types: dict[str, str]) -> pd.DataFrame:
    texts = {name: "" for name, kind in types.items() if kind == "str"}
    return pd.DataFrame([texts | row for row in rows], columns=list(types)).astype(types)
