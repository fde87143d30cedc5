"""A slide's fields, their TIL grades, and the share of each grade. See docs/grades.md."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from histosurv.inference.field_grid import GRADES, FieldGrid
from histosurv.measures import til
from histosurv.measures.field_settings import GradeSettings
from histosurv.measures.settings import TilSettings
from histosurv.tables.write import write_table

if TYPE_CHECKING:
    from histosurv.measures.compartments import Compartments
    from histosurv.slides.store import Store

FIELDS = "fields"
RULE, LEARNED = "rule-derived", "learned"
EDGES = ["left", "top", "right", "bottom"]

GRADE_COLUMNS = (
    {"fields": "Int64", "graded_fields": "Int64"}
    | {f"grade_{grade}_share": "float64" for grade in GRADES}
    | {"grade_source": "str", "grade_note": "str"}
)
_SCORE_COLUMNS = {
    "tumor_mm2": "float64",
    "stroma_mm2": "float64",
    "lymphocytes": "Int64",
    "til_density": "float64",
    "til_score": "float64",
    "til_note": "str",
}


def measure_fields(
    store: Store,
    compartments: Compartments,
    cells: pd.DataFrame,
    learned: Path | None,
    til: TilSettings,
    settings: GradeSettings,
    folder: Path,
) -> dict[str, int]:
    """Writes the table and the maps. Returns counts for `grade_columns`, which add up over slides."""
    # The report reads this module's tables, and needs neither of these.
    from histosurv.inference.grades import read_grades
    from histosurv.measures.fields_maps import write_field_maps

    facts = store.facts
    field_um, probabilities = read_grades(learned) if learned else (settings.field_um, None)
    grid = FieldGrid.over(store.tissue, facts.cell_um, field_um)
    xy = cells.loc[cells["class"] == "lymphocyte", ["x", "y"]].to_numpy(float)
    lymphocytes = ((xy - facts.origin) / (facts.cell_px * facts.reduction))[:, ::-1].astype(int)
    lymphocytes = np.minimum(lymphocytes, np.array(store.tissue.shape) - 1)

    fields = score_fields(grid, store.tissue, compartments, lymphocytes, facts.cell_um, til)
    fields = pd.DataFrame(grid.boxes(fields.index.to_numpy(), facts), fields.index, EDGES).join(fields)
    fields = grade_fields(fields, settings, probabilities).reset_index(names="field")
    fields.attrs = {"format": 1, "field_um": field_um}
    write_table(fields, folder / FIELDS)
    write_field_maps(store, cells, fields[EDGES].to_numpy(), fields["grade"].tolist(), folder)
    counts = {grade: int((fields["grade"] == grade).sum()) for grade in GRADES}
    return counts | {"fields": len(fields), LEARNED if learned else RULE: 1}


def score_fields(
    grid: FieldGrid,
    tissue: np.ndarray,
    compartments: Compartments,
    lymphocytes: np.ndarray,
    cell_um: float,
    settings: TilSettings,
) -> pd.DataFrame:
    """The slide's own score within each field that is over half usable tissue, by the field's number.

    `lymphocytes` has a row for each: the row and column of its map cell.
    """
    numbers = grid.filled(tissue & ~compartments.excluded)
    tumor, stroma = (
        grid.area(mask)[numbers] * cell_um**2 / 1e6 for mask in (compartments.tumor, compartments.stroma)
    )
    found = grid.count(lymphocytes[compartments.stroma[tuple(lymphocytes.T)]])[numbers]
    # One block needs no bootstrap, and the lymphocytes inside the tumour play no part in a grade.
    tallies = (til.Tally(one, 0, [area], [n]) for one, area, n in zip(tumor, stroma, found, strict=True))
    rows = [til.score(tally, settings) for tally in tallies]
    table = pd.DataFrame(rows, numbers, list(_SCORE_COLUMNS)).astype(_SCORE_COLUMNS)
    table.loc[table["til_score"].notna(), "til_note"] = ""
    return table


def grade_fields(
    fields: pd.DataFrame, settings: GradeSettings, probabilities: pd.DataFrame | None
) -> pd.DataFrame:
    """A field without a score has no grade from a model either, which has learned on no such field."""
    scored, names = fields["til_score"].notna().to_numpy(), np.array(list(GRADES))
    level = np.digitize(fields["til_score"], [settings.slight_from, settings.marked_from])
    by_rule = np.where(scored, names[level], "")
    if probabilities is None:
        return fields.assign(grade=by_rule, grade_source=RULE, rule_grade=by_rule)
    likely = probabilities.loc[fields.index, names]
    by_model = np.where(scored, names[likely.to_numpy().argmax(axis=1)], "")
    graded = fields.assign(grade=by_model, grade_source=LEARNED, rule_grade=by_rule)
    return graded.join(likely[scored].add_prefix("probability_"))


def grade_columns(counts: Mapping[str, int]) -> dict[str, Any]:
    """The `GRADE_COLUMNS` of one slide's counts, or of the sum of several."""
    fields, graded = counts.get("fields", 0), sum(counts.get(grade, 0) for grade in GRADES)
    source = " and ".join(name for name in (RULE, LEARNED) if counts.get(name))
    row = {"fields": fields, "graded_fields": graded, "grade_source": source, "grade_note": ""}
    if not fields:
        return row | {"grade_note": "no field is over half tissue"}
    if not graded:
        return row | {"grade_note": "no field has both tumour and enough stroma"}
    return row | {f"grade_{grade}_share": counts.get(grade, 0) / graded for grade in GRADES}


def read_fields(folder: Path) -> pd.DataFrame:
    """`attrs["field_um"]` is their side."""
    return pd.read_parquet(folder / f"{FIELDS}.parquet")
