"""A cohort's patients, where microarrays name some of them in their maps."""

from collections.abc import Sequence
from functools import cache

from histosurv.arrays.core_map import read_map
from histosurv.cohort_sheet.row import SlideRow
from histosurv.tables.missing import why_no_id
from histosurv.tables.names import fold
from histosurv.tables.problems import Problems, quote


def cohort_patients(rows: Sequence[SlideRow]) -> list[str]:
    """Those of the sheet and of all maps, each once, in the order of their first mention."""
    problems, read_once = Problems(), cache(read_map)
    first: dict[str, tuple[str, str]] = {}
    for row in rows:
        with problems.gather():
            source = row.tma_map.name if row.tma_map else "the slide sheet"
            core_map = row.tma_map and read_once(row.tma_map, row.tma_sheet)
            ids = core_map.positions["patient_id"] if core_map else [row.patient_id]
            for patient in filter(None, ids):
                if fold(patient) not in first and (why := why_no_id(patient)):
                    problems.add(f"{source} names the patient {quote(patient)}, which is {why}. Give the id.")
                spelling, where = first.setdefault(fold(patient), (patient, source))
                if spelling != patient:
                    problems.add(
                        f"A patient is {quote(spelling)} in {where} and {quote(patient)} in {source}. Use "
                        "one spelling for one patient, and distinct ids for two."
                    )
    problems.raise_any()
    return [spelling for spelling, _ in first.values()]
