"""The columns of the cohort tables, in order, with their types. See docs/results.md."""

from collections.abc import Collection, Mapping
from typing import TYPE_CHECKING

from histosurv.cohort_sheet.row import stain_key
from histosurv.measures.settings import has_dab

if TYPE_CHECKING:
    from histosurv.config import Config

Types = dict[str, str]
Roles = Mapping[str, Mapping[str, str]]
"""For each stain of the sheet: the model in each role."""

BANDS = (
    "til_density_tumor_over_50um",
    "til_density_tumor_0_50um",
    "til_density_stroma_0_50um",
    "til_density_stroma_50_100um",
    "til_density_stroma_100_250um",
    "til_density_stroma_250_500um",
)
TISSUES = ("tumor", "stroma", "immune", "necrosis", "other")
RATIOS = {
    f"ratio_{part}_{whole}": (part, whole)
    for part, whole in (
        *(("immune", whole) for whole in ("tumor", "stroma", "necrosis")),
        ("tumor", "stroma"),
        *((part, "core") for part in ("stroma", "immune", "tumor")),
    )
}


def _floats(*names: str) -> Types:
    return dict.fromkeys(names, "float64")


def _texts(*names: str) -> Types:
    return dict.fromkeys(names, "str")


_AREAS = _floats("tissue_mm2", "measured_mm2")
# Only markers are named `ratio_*` and `dab_*`: the survival stage tests whatever is.
_KINDS = {
    "til": _floats("tumor_mm2", "stroma_mm2")
    | {"lymphocytes": "Int64"}
    | _floats("til_density", "til_score", "til_score_low", "til_score_high")
    | {"til_note": "str", "tumor_lymphocytes": "Int64"}
    | _floats("til_density_low", "til_density_high", "til_area_percent")
    | _floats("tumor_til_density", "tumor_stroma_ratio", *BANDS)
    | {"margin_mm2": "float64", "margin_lymphocytes": "Int64"}
    | _floats("margin_til_density", "necrosis_mm2"),
    "ratios": _floats(*RATIOS, *(f"{tissue}_patch_mm2" for tissue in TISSUES)) | _texts("ratios_note"),
    "dab": _floats("dab_share", "dab_cells_per_mm2", "positive_mm2")
    | {"positive_cells": "Int64", "ihc_note": "str"},
}
NOTES = {"til": "til_note", "ratios": "ratios_note", "dab": "ihc_note"}
BY_CORE = "a microarray is measured core by core"
_POOLED = {"slides": "int64", "cores": "int64", "pool_note": "str"}


def kinds_of(stain: str, analyses: Collection[str], roles: Roles) -> list[str]:
    """What is measured on the slides of a stain."""
    measured = {
        "til": "cells" in roles[stain],
        "ratios": "ratios" in analyses and "patches" in roles[stain],
        "dab": has_dab(stain),
    }
    return [kind for kind in measured if measured[kind]]


def _measures(kinds: Collection[str], grades: bool = True) -> Types:
    types = {name: dtype for kind in _KINDS if kind in kinds for name, dtype in _KINDS[kind].items()}
    if grades and "til" in kinds:
        from histosurv.measures.fields import GRADE_COLUMNS

        types |= GRADE_COLUMNS
    return types


def _shared(analyses: Collection[str], roles: Roles) -> set[str]:
    """The kinds in the tables that hold all stains, where a note says why a row lacks one."""
    return {"til", *analyses} | {kind for stain in roles for kind in kinds_of(stain, analyses, roles)}


def slide_types(analyses: Collection[str], roles: Roles) -> Types:
    return (
        _texts("slide_id", "patient_id", "status", "reason")
        | _floats("mpp")
        | _AREAS
        | _measures(_shared(analyses, roles))
        | {"pooled": "bool", "pool_note": "str", "cores": "Int64", "cores_left_out": "Int64"}
        | _texts("stain", "specimen", "preparation", "annotations", "tma_map", "overlay")
        | _texts("scanner", "color_profile", "qc_flags")
        | _floats("model_uncertainty")
        | _floats("ink_mm2", "blur_mm2", "fold_mm2", "unreadable_mm2", "excluded_mm2")
        | _floats("color_l", "color_a", "color_b")
    )


def core_types(analyses: Collection[str], roles: Roles) -> Types:
    return (
        _texts("slide_id", "core", "patient_id", "stain", "status", "reason")
        | _AREAS
        | _measures(_shared(analyses, roles), grades=False)
        | {"pooled": "bool", "pool_note": "str"}
        | _floats("x", "y", "radius")
    )


def patient_stain_types(analyses: Collection[str], roles: Roles) -> Types:
    return _texts("patient_id", "stain") | _POOLED | _AREAS | _measures(_shared(analyses, roles))


def stain_types(stain: str, analyses: Collection[str], roles: Roles) -> Types:
    """The stain's columns in the patient table, before they get its suffix."""
    return _POOLED | _AREAS | _measures(kinds_of(stain, analyses, roles))


def suffix(stain: str) -> str:
    """It depends on no other stain, so that a frozen model finds its columns in a new cohort.

    The sheet makes one stain of all spellings with the same key, and a key has no underscore.
    """
    key = stain_key(stain)
    if key == "he":
        return ""
    return f"_stain_{key}" if key in ("", "low", "high") else f"_{key}"


def in_order(stains: Collection[str]) -> list[str]:
    """H&E first."""
    return sorted(stains, key=suffix)


def patient_columns(config: Config, roles: Roles) -> list[str]:
    """The columns of cohort/patients, but for the signature's."""
    return ["patient_id"] + [
        name + suffix(stain)
        for stain in in_order(roles)
        for name in stain_types(stain, config.analyses, roles)
    ]
