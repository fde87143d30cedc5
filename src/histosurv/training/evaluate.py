"""Measuring a model on labelled images, through the code that slides go through."""

from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import Executor

import numpy as np
import pandas as pd

from histosurv.errors import HistosurvError
from histosurv.inference.cells import detect_cells
from histosurv.inference.regions import map_regions
from histosurv.models.engine import Model
from histosurv.slides.scale import cell_pixels
from histosurv.slides.slide import shrink_pixels
from histosurv.training.dataset import UNLABELLED, Dataset, Example
from histosurv.training.marked_cells import at_marks, score_marked
from histosurv.training.metrics import HIT_RADIUS_UM, froc, match_points, overlap
from histosurv.training.patch_metrics import predict_patches


class Picture:
    """An image in memory, all of it taken as tissue."""

    def __init__(self, pixels: np.ndarray, mpp: float) -> None:
        self.pixels, self.mpp, self.cell_px = pixels, mpp, cell_pixels(mpp)
        self.shape = (pixels.shape[0], pixels.shape[1])
        self.tissue = np.ones([-(-side // self.cell_px) for side in self.shape], bool)

    def read(self, rows: slice, columns: slice, shrink: int = 1) -> np.ndarray:
        return shrink_pixels(self.pixels[rows, columns], shrink)


def measurable(task: str, dataset: Dataset, split: str) -> list[Example]:
    """The split's images that have the labels which the task is measured on."""
    examples = dataset.splits[split]
    if task != "cells":
        return [one for one in examples if one.label or one.mask]
    return [one for one in examples if one.points is not None]


def evaluate(model: Model, dataset: Dataset, pool: Executor, split: str = "test") -> dict[str, float]:
    """Figures pooled over the split. A class that the split lacks gets none."""
    if dataset.from_project and dataset.name in model.card.learned_test_of:
        raise HistosurvError(
            f"`{model.card.name}` learned from all the labels of {dataset.name}, so they cannot judge it. "
            "Its adaptation.json has the figures of a trial that left some out."
        )
    examples = measurable(model.card.task, dataset, split)
    if not examples:
        labels = {"cells": "points", "regions": "masks or labels", "patches": "labels"}[model.card.task]
        raise HistosurvError(
            f"{dataset.name} has no `{split}` images with {labels} to measure this model on."
        )
    if model.card.task == "cells":
        figures: dict[str, float] = {}
        for complete, score in ((True, score_cells), (False, score_marked)):
            if some := [one for one in examples if one.complete == complete]:
                figures |= score(some, [find_cells(model, one, pool) for one in some], model.card.classes)
        return figures
    if model.card.task == "patches":
        return predict_patches(model, examples, dataset, pool).figures()
    masked, labelled = [one for one in examples if one.mask], [one for one in examples if not one.mask]
    figures = _score_regions(model, masked, dataset.mask_labels, pool) if masked else {}
    return figures | _shares_of_tumor(model, labelled, pool)


def find_cells(model: Model, example: Example, pool: Executor) -> pd.DataFrame:
    cells = detect_cells(Picture(example.read_pixels(), example.mpp), model, pool)
    return cells.assign(x=cells["x"] - 0.5, y=cells["y"] - 0.5)


def score_cells(
    examples: Sequence[Example], found: Sequence[pd.DataFrame], classes: list[str]
) -> dict[str, float]:
    figures = {}
    for name in ["any", *classes]:
        hits, scores, true = [], [], 0
        for example, cells in zip(examples, found, strict=True):
            hit, score, labelled = match_class(example, cells, name)
            hits.append(hit)
            scores.append(score)
            true += labelled
        if not true:
            continue
        hit = np.concatenate(hits)
        figures[f"f1_{name}"] = overlap(hit.sum(), len(hit), true)
        if name == "lymphocyte":
            area_mm2 = sum(one.read_pixels()[..., 0].size * one.mpp**2 for one in examples) / 1e6
            figures["froc"] = froc(hit, np.concatenate(scores), true, area_mm2)
            figures["count_ratio_lymphocyte"] = len(hit) / true
            figures["recall_lymphocyte"] = float(hit.sum() / true)
    if "lymphocyte" in classes:
        marks = pd.concat(map(at_marks, examples, found, strict=True))
        if len(tumor := marks[marks["hit"] & (marks["class"] == "tumor")]):
            figures["tumor_called_lymphocyte"] = float((tumor["named"] == "lymphocyte").mean())
    return figures


def match_class(example: Example, cells: pd.DataFrame, name: str) -> tuple[np.ndarray, np.ndarray, int]:
    """Which finds of the class are hits, their scores, and how many nuclei of it are labelled."""
    points, radius = example.points, HIT_RADIUS_UM / example.mpp
    assert points is not None
    ours, theirs = (t if name == "any" else t[t["class"] == name] for t in (cells, points))
    xy, scores = ours[["x", "y"]].to_numpy(), ours["peak" if name == "any" else "score"].to_numpy()
    hits = match_points(xy, scores, theirs[["x", "y"]].to_numpy(), radius)
    counted = np.ones(len(hits), bool)
    if name != "any":
        # A find on a nucleus of unknown class is neither right nor wrong.
        unknown = points.loc[points["class"] == UNLABELLED, ["x", "y"]].to_numpy()
        counted[~hits] = ~match_points(xy[~hits], scores[~hits], unknown, radius)
    return hits[counted], scores[counted], len(theirs)


def _score_regions(
    model: Model, examples: Sequence[Example], labels: dict[int, str], pool: Executor
) -> dict[str, float]:
    classes = model.card.classes
    confusion = np.zeros((max(labels) + 1, len(classes) + 1), np.int64)
    for example in examples:
        picture, mask = Picture(example.read_pixels(), example.mpp), example.read_mask()
        rows, columns = (np.arange(side) // picture.cell_px for side in picture.shape)
        predicted = map_regions(picture, model, pool)[np.ix_(rows, columns)]
        pairs = mask.astype(np.int64) * confusion.shape[1] + predicted
        confusion += np.bincount(pairs.ravel(), minlength=confusion.size)[: confusion.size].reshape(
            confusion.shape
        )
    figures = {}
    for index, name in enumerate(classes, 1):
        true = [value for value, label in labels.items() if label == name]
        # `not_tumor` says that a pixel is no tumour, and nothing about the other classes.
        known = [
            value
            for value, label in labels.items()
            if label == f"not_{name}" or (label != "unlabelled" and not label.startswith("not_"))
        ]
        if confusion[true].sum():
            figures[f"dice_{name}"] = overlap(
                confusion[true, index].sum(), confusion[known, index].sum(), confusion[true].sum()
            )
    return figures


def _shares_of_tumor(model: Model, examples: Sequence[Example], pool: Executor) -> dict[str, float]:
    """For images with one label each: how much of each label's area is called tumour."""
    if "tumor" not in model.card.classes:
        return {}
    shares = defaultdict(list)
    for example in examples:
        regions = map_regions(Picture(example.read_pixels(), example.mpp), model, pool)
        shares[example.label].append(regions.ravel() == model.card.classes.index("tumor") + 1)
    return {
        f"{label}_called_tumor": float(np.concatenate(one).mean()) for label, one in sorted(shares.items())
    }
