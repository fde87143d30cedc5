"""A dataset cut from a project's slides, where its people outlined regions or marked cells."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from math import log2
from pathlib import Path

import cv2
import numpy as np

from histosurv.cohort_sheet.row import SlideRow
from histosurv.errors import HistosurvError, SlideError
from histosurv.models.card import Credit, Description
from histosurv.slides.open import open_slide, settle_scale
from histosurv.slides.scenes import require_one_scene
from histosurv.slides.slide import Slide
from histosurv.slides.view import View
from histosurv.training.dataset import UNLABELLED, Dataset, Example, by_split, tell
from histosurv.training.datasets.drawing import read_drawing
from histosurv.training.datasets.holdout import hold_out
from histosurv.training.datasets.pieces import Frame, Piece, cell_pieces, patch_pieces, region_pieces
from histosurv.training.datasets.scratch import Scratch, scratch

MAX_PIXELS = {"regions": 100_000_000, "cells": 50_000_000, "patches": 400_000_000}
"""At the model's scale. Training holds them in memory."""
TEST_SHARE = 0.25
_COARSER = 1.15
_BLOCK_PX = 1024
_WANTED = {
    "regions": "classified outline",
    "cells": "point or classified cell",
    "patches": "classified outline that covers over half of a patch",
}


@dataclass(frozen=True)
class _Plan:
    row: SlideRow
    frame: Frame
    pieces: list[Piece]

    def group(self, piece: Piece) -> str:
        """A microarray has no one patient."""
        return self.row.patient_id or f"{self.row.slide_id} {piece.region}".strip()


@contextmanager
def labelled_slides(
    name: str, rows: Sequence[SlideRow], model: Description, column: str = "training_labels"
) -> Iterator[Dataset]:
    """The labels of the files in `column`. The images last until the `with` block ends."""
    rows = sorted((row for row in rows if getattr(row, column)), key=lambda row: row.slide_id)
    if not rows:
        raise HistosurvError(f"{name}: no slide has a file of labels. Name them in the column `{column}`.")
    if not model.has_scale:
        raise HistosurvError(
            f"The model has no scale, so its images cannot be cut from the slides of {name}."
        )
    passed_over = Counter[str]()
    plans = [_plan(row, column, model, passed_over) for row in rows]
    plans, notes = _within_limit(plans, model)
    labels = sorted({label for plan in plans for piece in plan.pieces for label in piece.labels})
    _require_enough(name, plans, labels, model, passed_over)
    values = {label: value for value, label in enumerate(labels, 1)} if model.task == "regions" else {}
    with scratch() as folder:
        cut = [pair for plan in plans for pair in _cut(plan, model, values, folder, passed_over)]
        classes_of: dict[str, set[str]] = defaultdict(set)
        for piece, example in cut:
            classes_of[example.patient] |= piece.labels
        sides = hold_out(classes_of, {"test": TEST_SHARE})
        dataset = Dataset(
            name,
            by_split((sides[example.patient], example) for _, example in cut),
            {value: label for label, value in ({UNLABELLED: 0} | values).items()} if values else {},
            Credit(name=name, credit="the project's own labels"),
            (*_not_used(passed_over), *notes, *_describe_split(sides, classes_of, rows, model)),
            from_project=True,
        )
        tell(dataset)
        yield dataset


@contextmanager
def _opened(row: SlideRow) -> Iterator[Slide]:
    """A slide that fails stops the training: a model must not learn from less than it was given."""
    try:
        with open_slide(row.path) as slide:
            yield slide
    except (SlideError, FileNotFoundError) as error:
        raise HistosurvError(f"The labelled slide {row.slide_id} cannot be used. {error}") from error


def _plan(row: SlideRow, column: str, model: Description, passed_over: Counter[str]) -> _Plan:
    with _opened(row) as slide:
        require_one_scene(slide.scenes, "labels")
        mpp = settle_scale(slide, row.mpp)
        if mpp > model.max_mpp:
            raise SlideError(
                f"It has {mpp:.3g} µm per pixel, and the model needs {model.max_mpp:g} or finer."
            )
        drawing = read_drawing(getattr(row, column), column, slide, mpp, model)
        reduction = 2 ** max(int(log2(model.mpp * _COARSER / mpp)), 0)
        height, width = View(slide, reduction).shape
    frame = Frame((width, height), reduction, mpp * reduction)
    if model.task == "patches":
        # One more than the limit, so that passing it is noticed.
        most = MAX_PIXELS["patches"] // model.patch_px**2 + 1
        pieces = list(patch_pieces(drawing, frame, model.patch_px * model.mpp, most))
    elif model.task == "cells":
        pieces = list(cell_pieces(drawing, frame, model.classes))
    else:
        pieces = list(region_pieces(drawing, frame))
    passed_over.update(drawing.passed_over)
    passed_over["slides without a usable label"] += not pieces
    return _Plan(row, frame, pieces)


def _within_limit(plans: list[_Plan], model: Description) -> tuple[list[_Plan], list[str]]:
    """Past the limit, each slide's kinds of piece take turns, so that rare classes and small slides stay."""
    rng, turns, costs = np.random.default_rng(0), [], []
    for plan in plans:
        taken = Counter[tuple[frozenset[str], bool]]()
        turn = np.zeros(len(plan.pieces))
        for index in rng.permutation(len(plan.pieces)):
            kind = (plan.pieces[index].labels, plan.pieces[index].complete)
            turn[index] = taken[kind] + rng.random()
            taken[kind] += 1
        turns.append(turn)
        boxes = np.array([piece.box for piece in plan.pieces]).reshape(-1, 4)
        costs.append((boxes[:, 2:] - boxes[:, :2]).prod(axis=1) * plan.frame.mpp**2)
    limit_um2, order = MAX_PIXELS[model.task] * model.mpp**2, np.argsort(np.concatenate(turns))
    fits = np.empty(len(order), bool)
    fits[order] = np.concatenate(costs)[order].cumsum() <= limit_um2
    if fits.all():
        return plans, []
    kept = iter(fits)
    note = (
        f"The labels pass the limit of {limit_um2 / 1e6:.3g} mm² of images for this model, so {fits.sum():,} "
        "images were drawn, evenly over slides and classes."
    )
    return [_Plan(plan.row, plan.frame, [p for p in plan.pieces if next(kept)]) for plan in plans], [note]


def _require_enough(
    name: str, plans: list[_Plan], labels: list[str], model: Description, passed_over: Counter[str]
) -> None:
    if not any(plan.pieces for plan in plans):
        advice = "Give the objects their classes in the viewer, and export them again."
        problem = f"{name}: the labels hold no {_WANTED[model.task]}."
        raise HistosurvError(" ".join([problem, *_not_used(passed_over), advice]))
    if model.task != "cells" and len(labels) < 2:
        raise HistosurvError(
            f"{name}: only `{labels[0]}` is outlined. What is not outlined has no label, so a model could "
            "call everything that and never be wrong. Outline some tissue of another class too."
        )


def _cut(
    plan: _Plan, model: Description, values: dict[str, int], folder: Scratch, passed_over: Counter[str]
) -> Iterator[tuple[Piece, Example]]:
    for piece, pixels in _pixels(plan):
        if pixels is None:
            passed_over["images on corrupt parts of a slide"] += 1
            continue
        mpp, label = plan.frame.mpp, None
        if model.task == "patches":
            how = cv2.INTER_AREA if len(pixels) > model.patch_px / 0.75 else cv2.INTER_CUBIC
            pixels = cv2.resize(pixels, (model.patch_px,) * 2, interpolation=how)
            mpp, label = model.mpp, min(piece.labels)
        example = Example(Path(), mpp, label, None, piece.points, plan.group(piece), piece.complete)
        yield piece, folder.keep(example, pixels, piece.draw_mask(values) if piece.draw_mask else None)


def _pixels(plan: _Plan) -> Iterator[tuple[Piece, np.ndarray | None]]:
    """Neighbours are read together, as they share the slide's tiles. None where a tile is corrupt."""
    blocks = defaultdict(list)
    for piece in plan.pieces:
        blocks[piece.box[1] // _BLOCK_PX, piece.box[0] // _BLOCK_PX].append(piece)
    with _opened(plan.row) as slide:
        view = View(slide, plan.frame.reduction)
        for _, pieces in sorted(blocks.items()):
            boxes = np.array([piece.box for piece in pieces])
            (left, top), (right, bottom) = (
                boxes[:, :2].min(axis=0).tolist(),
                boxes[:, 2:].max(axis=0).tolist(),
            )
            block = view.read((slice(top, bottom), slice(left, right)))
            corrupt = np.array([(x.start, y.start, x.stop, y.stop) for y, x in block.corrupt]).reshape(-1, 4)
            for piece, box in zip(pieces, boxes, strict=True):
                on_slide = box * view.reduction
                spoilt = ((corrupt[:, :2] < on_slide[2:]) & (corrupt[:, 2:] > on_slide[:2])).all(axis=1).any()
                x0, y0, x1, y1 = box - (left, top, left, top)
                yield piece, None if spoilt else block.pixels[y0:y1, x0:x1]


def _not_used(passed_over: Counter[str]) -> list[str]:
    kinds = [f"{kind} ({count:,})" for kind, count in sorted(passed_over.items()) if count]
    return [f"Not used: {'; '.join(kinds)}."] if kinds else []


def _describe_split(
    sides: dict[str, str], classes_of: dict[str, set[str]], rows: Sequence[SlideRow], model: Description
) -> Iterator[str]:
    held = [group for group, side in sides.items() if side == "test"]
    if not held:
        yield "Nothing is held out for testing: that needs a second patient with the same classes."
        return
    if all(row.patient_id for row in rows):
        yield f"{len(held)} of {len(sides)} patients are held out for testing."
    else:
        unit = "outlines" if model.task == "patches" else "slides"
        yield (
            f"{len(held)} of {len(sides)} patients or microarray {unit} are held out for testing. "
            "A microarray's patients may be on both sides, which flatters the test figures."
        )
    if model.task != "cells" and len(set().union(*(classes_of[group] for group in held))) < 2:
        yield "The held-out labels have one class only, so the test figures cannot show false finds of it."
