"""Matching patient ids that were typed in two places."""

import re
from collections.abc import Sequence

from histosurv.errors import HistosurvError
from histosurv.tables.names import fold
from histosurv.tables.problems import listing, quote


def match_ids(ids: Sequence[str], clinical_ids: Sequence[str]) -> dict[str, str]:
    """Map each id to its clinical id, ignoring letter case and stray spaces. Ids without one are absent.

    Ids that are left over on both sides and differ only in leading zeros or punctuation are refused:
    whether `007` is `7` is for the user to say.
    """
    exact = set(clinical_ids)
    by_key = _group(clinical_ids)
    candidates = {one: [one] if one in exact else by_key.get(fold(one), []) for one in ids}
    matched = {one: found[0] for one, found in candidates.items() if len(found) == 1}
    doubts = [(one, found[0]) for one, found in candidates.items() if len(found) > 1]
    claimed: dict[str, str] = {}
    for one, clinical_id in matched.items():
        if claimed.setdefault(clinical_id, one) != one:
            doubts.append((one, claimed[clinical_id]))
    unclaimed = {_outline(other): other for other in clinical_ids if other not in claimed}
    left_over = [one for one, found in candidates.items() if not found]
    doubts += [(one, unclaimed[_outline(one)]) for one in left_over if _outline(one) in unclaimed]
    if doubts:
        pairs = listing(f"{quote(one)} and {quote(other)}" for one, other in doubts)
        raise HistosurvError(
            f"These patient ids nearly match: {pairs}. If each pair is one patient, spell the id the same "
            "way in every table (a spreadsheet drops leading zeros unless the column is formatted as text); "
            "if not, rename one."
        )
    return matched


def _group(ids: Sequence[str]) -> dict[str, list[str]]:
    groups: dict[str, list[str]] = {}
    for one in dict.fromkeys(ids):
        groups.setdefault(fold(one), []).append(one)
    return groups


def _outline(patient_id: str) -> tuple[str, ...]:
    """The id's runs of letters and of digits, without leading zeros or the `.0` of a number."""
    key = fold(patient_id)
    runs = re.findall(r"\d+|[^\W\d_]+", key.removesuffix(".0"))
    return tuple(run.lstrip("0") for run in runs) or (key,)
