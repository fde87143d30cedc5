"""One slide's measures, overlays and QuPath file."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from histosurv.annotations.export import write_qupath
from histosurv.annotations.rasterize import Masks, rasterize
from histosurv.annotations.read import Annotations
from histosurv.arrays.cores import paint_cores, read_cores
from histosurv.inference.dab import Dab, read_dab
from histosurv.inference.patches import paint, read_patches
from histosurv.inference.predictions import read_cells, read_regions
from histosurv.measures import ratios
from histosurv.measures.columns import BY_CORE, NOTES
from histosurv.measures.compartments import Compartments, write_compartments
from histosurv.measures.cores import OK, measure_cores
from histosurv.measures.dab_detail import write_detail
from histosurv.measures.fields import measure_fields
from histosurv.measures.layers import Layers, sum_layers
from histosurv.measures.overlay import write_overlays
from histosurv.measures.sums import Sums, score
from histosurv.measures.uncertainty import model_uncertainty
from histosurv.slides.store import Mark, Store

if TYPE_CHECKING:
    from histosurv.config import Config

MEASURES = "measures.json"
_FLAGGED_INK = 0.01


@dataclass(frozen=True)
class Predictions:
    folders: Mapping[str, Path]
    """By role: only those that are to be measured."""
    patch_roles: Mapping[str, str] = field(default_factory=dict)
    """From the patch model's card."""
    lacking: Mapping[str, str] = field(default_factory=dict)
    """For each kind of measure that the slide cannot have: why."""


@dataclass(frozen=True)
class Measured:
    """A row of the slide or core table, and what of it can count toward a patient."""

    row: dict[str, Any]
    sums: Sums | None = None


def measure_slide(
    store: Store,
    stain: str,
    predictions: Predictions,
    annotations: Annotations | None,
    array: Path | None,
    config: Config,
    folder: Path,
) -> None:
    """`array` is the folder of a microarray's cores."""
    facts, folders = store.facts, predictions.folders
    level0_cell = facts.cell_px * facts.reduction
    drawn = rasterize(annotations, store.tissue.shape, level0_cell, facts.origin) if annotations else Masks()
    dab = read_dab(folders["dab"]) if "dab" in folders else None
    layers = Layers(facts.cell_um, store.tissue, artefacts_of(store, stain, config), drawn)
    layers, cells = _add_predictions(layers, store, predictions, dab)
    lacking = {NOTES[kind]: why for kind, why in predictions.lacking.items()}
    if array:
        found, slide, cores = _measure_array(store, layers, array, lacking, config)
    else:
        (found, sums), cores = sum_layers(layers, config.til), []
        if sums.tils:
            counts = measure_fields(
                store, found, cells, folders.get("grades"), config.til, config.grades, folder
            )
            sums = replace(sums, grades=counts)
        slide = _measured(sums, lacking, config)

    flags = list(annotations.notes) if annotations else []
    if stain != "HE" and "ink" in config.qc.exclude:
        flags += _ink_flag(store.marked(Mark.INK)[store.tissue & ~found.excluded])
    if dab:
        write_detail(store, dab, layers.positive_cells, store.tissue & ~found.excluded, folder)
        if facts.color and not facts.stain_problem:
            flags.append("its colours are those of H&E, not of DAB on haematoxylin")
    row = _describe(store, found.excluded) | {
        "annotations": Path(annotations.source).name if annotations else "",
        "qc_flags": "; ".join(flags),
        "overlay": write_overlays(store.preview(), facts.cell_px / facts.preview_px, layers, found, folder),
    }
    if "cells" in folders:
        row["model_uncertainty"] = model_uncertainty(folders["tissue"], cells, store.tissue & ~found.excluded)
    write_measures(Measured(row | slide.row, slide.sums), cores, folder)
    write_compartments(found, folder)
    write_qupath(folder / "qupath.geojson", found.regions(), cells, level0_cell, facts.origin)


def artefacts_of(store: Store, stain: str, config: Config) -> np.ndarray:
    """Those that are left out."""
    return store.marked(Mark(sum(Mark[kind.upper()] for kind in config.qc.excluded_on(stain))))


def _ink_flag(inked: np.ndarray) -> list[str]:
    """`inked` has a value for each map cell that was measured."""
    share = np.count_nonzero(inked) / max(inked.size, 1)
    flag = f"{share:.0%} of the measured tissue has the hue of ink; if it is ink, exclude it by annotation"
    return [flag] if share >= _FLAGGED_INK else []


def _add_predictions(
    layers: Layers, store: Store, predictions: Predictions, dab: Dab | None
) -> tuple[Layers, pd.DataFrame]:
    """Also returns every cell that was found, in level-0 pixels."""
    facts, folders, found = store.facts, predictions.folders, []

    def on_map(cells: pd.DataFrame) -> np.ndarray:
        xy = (cells[["x", "y"]].to_numpy(float) - facts.origin) / (facts.cell_px * facts.reduction)
        return np.minimum(xy[:, ::-1], np.array(store.tissue.shape) - 1e-3)

    if "cells" in folders:
        regions: dict[str, Any] = read_regions(folders["tissue"])
        found.append(cells := read_cells(folders["cells"]))
        lymphocytes = on_map(cells[cells["class"] == "lymphocyte"])
        layers = replace(layers, lymphocytes=lymphocytes, **regions)
    if "patches" in folders:
        patches = read_patches(folders["patches"])
        known = ratios.tissue_numbers(patches.classes, predictions.patch_roles)
        sides = (patches.boxes[:, 2:] - patches.boxes[:, :2]) / (facts.cell_px * facts.reduction)
        painted, numbers = (
            paint(patches, facts, store.tissue.shape),
            known[patches.probabilities.argmax(axis=1)],
        )
        tissues = ratios.paint_tissues(painted, numbers, sides.prod(axis=1), store.tissue)
        layers = replace(layers, patches=tissues, known_tissues=known)
    if dab:
        layers = replace(layers, positive_px=dab.pixels, pixel_mm2=dab.pixel_mm2)
        if dab.cells is not None:
            found.append(dab.cells)
            layers = replace(layers, positive_cells=on_map(dab.cells))
    filled = [cells for cells in found if len(cells)] or found[:1]
    return layers, pd.concat(filled) if filled else pd.DataFrame({"x": [], "y": [], "class": []})


def _measured(sums: Sums, lacking: dict[str, str], config: Config) -> Measured:
    row = score(sums, config.til, config.ratios)
    if not sums.measured_mm2:
        why = "all the tissue is excluded" if sums.tissue_mm2 else "no tissue was found"
        row |= dict.fromkeys(NOTES.values(), why)
    return Measured(row | lacking, sums if sums.usable else None)


def _measure_array(
    store: Store, layers: Layers, array: Path, lacking: dict[str, str], config: Config
) -> tuple[Compartments, Measured, list[Measured]]:
    """The slide's own row has no measures, as they would mix patients."""
    table = read_cores(array)
    radii = table["radius"].dropna() * store.facts.slide_mpp / 1000
    disc_mm2 = np.pi * radii.median() ** 2 if len(radii) else np.inf
    painted = paint_cores(table, store.facts, store.tissue.shape)
    found, outcomes = measure_cores(layers, table, painted, disc_mm2, config.til, config.cores)
    cores = []
    places = table[["core", "patient_id", "x", "y", "radius"]]
    for place, core in zip(
        places.astype(object).where(places.notna(), None).to_dict("records"), outcomes, strict=True
    ):
        own = _measured(core.sums, lacking, config) if core.sums else Measured({})
        cores.append(Measured(place | own.row | {"status": core.status, "reason": core.reason}, own.sums))
    counted = [core.row for core in cores if core.row["status"] == OK]
    row = {
        "cores": len(counted),
        "cores_left_out": sum(core.row["status"] != OK for core in cores if core.row["patient_id"]),
        "measured_mm2": sum(core["measured_mm2"] for core in counted),
    }
    return found, Measured(row | dict.fromkeys(NOTES.values(), BY_CORE) | lacking), cores


def _describe(store: Store, excluded: np.ndarray) -> dict[str, Any]:
    facts = store.facts
    marks = store.marks[store.marks > 0]
    of_tissue = marks[marks & np.uint8(Mark.TISSUE) > 0]
    masks = {
        "tissue": of_tissue,
        "excluded": excluded,
        "unreadable": marks & np.uint8(Mark.UNREADABLE),
        **{kind: of_tissue & np.uint8(Mark[kind.upper()]) for kind in ("ink", "blur", "fold")},
    }
    areas = {
        f"{name}_mm2": int(np.count_nonzero(mask)) * facts.cell_um**2 / 1e6 for name, mask in masks.items()
    }
    color = dict(zip(("color_l", "color_a", "color_b"), facts.color or (), strict=False))
    return (
        {"scanner": facts.scanner, "mpp": facts.slide_mpp, "color_profile": facts.color_profile}
        | areas
        | color
    )


def write_measures(slide: Measured, cores: list[Measured], folder: Path) -> None:
    (folder / MEASURES).write_text(
        json.dumps({"format": 2, **asdict(slide), "cores": list(map(asdict, cores))})
    )


def read_measures(folder: Path) -> tuple[Measured, list[Measured]]:
    """The slide, and its cores if it is a microarray."""
    stored = json.loads((folder / MEASURES).read_text())
    slide, *cores = (
        Measured(part["row"], part["sums"] and Sums.from_json(part["sums"]))
        for part in (stored, *stored["cores"])
    )
    return slide, cores
