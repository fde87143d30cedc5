"""One slide's patches within the chosen region, patient by patient, from what the earlier stages stored."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from histosurv.annotations.rasterize import rasterize
from histosurv.annotations.read import read_annotations
from histosurv.annotations.settings import AnnotationSettings
from histosurv.arrays.cores import paint_cores, read_cores
from histosurv.errors import HistosurvError
from histosurv.inference.patches import read_embeddings, read_patches
from histosurv.measures.compartments import read_compartments
from histosurv.pathomics.settings import PathomicsSettings
from histosurv.pathomics.squares import Region
from histosurv.slides.store import Store

Spread = Callable[[Sequence[Callable[[], Any]]], Sequence[Any]]
"""Runs tasks, perhaps on other machines, and returns their results in order."""

NO_EMBEDDINGS = (
    "The patch model gives no embeddings, so no outcome head can learn from it. Name another under "
    "`models.pathomics`, or use its own probabilities with `pathomics.source: model`."
)


class Squares(NamedTuple):
    boxes: np.ndarray
    values: np.ndarray
    """A row for each box: an embedding, or probabilities."""


@dataclass(frozen=True)
class Tissue:
    slide_id: str
    patients: dict[int, str]
    """Whose tissue counts: by the row of the core, or under 0 for a whole slide."""
    tiles: Path
    measures: Path
    predictions: Path
    cores: Path | None
    annotations: Path | None
    meanings: AnnotationSettings
    settings: PathomicsSettings

    def region(self) -> Region:
        store, found = Store(self.tiles), read_compartments(self.measures)
        inside = store.tissue & ~found.excluded
        if self.settings.region == "predicted":
            inside &= found.tumor | found.stroma
        elif self.settings.region == "annotated":
            inside &= self._outlined(store)
        if self.cores:
            owners = np.where(inside, paint_cores(read_cores(self.cores), store.facts, inside.shape), -1)
        else:
            owners = inside.view(np.int8) - 1
        return Region(owners, store.facts, self.settings.min_share)

    def _outlined(self, store: Store) -> np.ndarray | bool:
        if not self.annotations:
            return False
        facts, annotations = store.facts, read_annotations(self.annotations, self.meanings)
        drawn = rasterize(annotations, store.tissue.shape, facts.cell_px * facts.reduction, facts.origin)
        if drawn.border is not None:
            return True  # All outside the border that these outlines give is excluded already.
        return next((mask for mask in (drawn.score, drawn.tumor) if mask is not None), False)

    def _by_patient(self, boxes: np.ndarray, owners: np.ndarray, values: np.ndarray) -> dict[str, Squares]:
        rows = {
            patient: np.isin(owners, [owner for owner, one in self.patients.items() if one == patient])
            for patient in dict.fromkeys(self.patients.values())
        }
        return {patient: Squares(boxes[own], values[own]) for patient, own in rows.items() if own.any()}

    def classified(self) -> dict[str, Squares]:
        """The patch model's own patches and probabilities."""
        patches = read_patches(self.predictions)
        return self._by_patient(patches.boxes, self.region().owner_of(patches.boxes), patches.probabilities)

    def embedded(self, side_um: float | None = None) -> dict[str, Squares]:
        """Squares, of `patch_um` unless another side is given, and their patches' mean embeddings."""
        embeddings = read_embeddings(self.predictions)
        if embeddings is None:
            raise HistosurvError(NO_EMBEDDINGS)
        side_um = self.settings.patch_um if side_um is None else side_um
        return self._by_patient(
            *self.region().pool(read_patches(self.predictions).boxes, embeddings, side_um)
        )

    def boxes(self, side_um: float) -> dict[str, np.ndarray]:
        """Squares for a network that reads the pixels itself."""
        boxes, owners = self.region().squares(side_um)
        return {patient: one.boxes for patient, one in self._by_patient(boxes, owners, boxes).items()}


def by_patient[T](slides: Iterable[Mapping[str, T]]) -> dict[str, list[T]]:
    """What each slide gave for each of its patients, gathered under the patient."""
    gathered = defaultdict(list)
    for slide in slides:
        for patient, one in slide.items():
            gathered[patient].append(one)
    return dict(gathered)
