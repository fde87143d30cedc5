"""Which of a patient's slides count toward the patient's measures."""

import re
from collections.abc import Collection, Sequence

from histosurv.cohort_sheet.row import SlideRow
from histosurv.tables.names import name_key

_PRIMARY = {
    "",
    "primary",
    "primary tumor",
    "primary tumour",
    "primary solid tumor",
    "tumor",
    "tumour",
    "01",
    "1",
}
_PREPARATIONS = dict.fromkeys(("", "ffpe", "dx", "paraffin", "permanent", "diagnostic slide"), "diagnostic")
_FROZEN = re.compile(
    r"(?<!not )(?<!non )(?<!un)(?<!non)frozen|cryo|kryo|gefrier|^(ff|fs|oct|(ts|bs|ms) ?[\da-z]?)$"
)


def choose_pooled(rows: Sequence[SlideRow], usable: Collection[str]) -> dict[str, str]:
    """For each slide id, "" if it counts toward its patient, or else the reason why not.

    Freezing changes how cells and stroma look, so for each stain a patient pools one preparation only.
    """
    usable = set(usable)
    reasons = {row.slide_id: _unfit(row, usable) for row in rows}
    fit = [row for row in rows if not reasons[row.slide_id]]
    offered: dict[tuple[str, str], set[str]] = {}
    for row in fit:
        offered.setdefault(_group(row), set()).add(_preparation(row))
    for row in fit:
        best = min(offered[_group(row)], key=lambda kind: (kind != "diagnostic", kind == "frozen", kind))
        if _preparation(row) != best:
            reasons[row.slide_id] = f"{_preparation(row)} preparation; the patient's {best} slides are used"
    return reasons


def _unfit(row: SlideRow, usable: set[str]) -> str:
    if row.slide_id not in usable:
        return "the slide has no measures"
    if name_key(row.specimen) not in _PRIMARY:
        return f"the specimen is '{row.specimen}'; only 'primary' or an empty `specimen` is pooled"
    return ""


def _group(row: SlideRow) -> tuple[str, str]:
    return row.patient_id, name_key(row.stain)


def is_frozen(row: SlideRow) -> bool:
    return _preparation(row) == "frozen"


def _preparation(row: SlideRow) -> str:
    key = name_key(row.preparation.replace("-", " "))
    return "frozen" if _FROZEN.search(key) else _PREPARATIONS.get(key, key)
