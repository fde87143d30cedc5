"""From a slide to its store: an overview finds the tissue, and only the tissue is decoded in full."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from math import prod
from pathlib import Path

import cv2
import numpy as np

from histosurv.errors import SlideError
from histosurv.quality.focus import find_blur
from histosurv.quality.folds import find_folds
from histosurv.quality.ink import find_ink
from histosurv.quality.stain import is_darkfield, stain_problem, tissue_color
from histosurv.quality.tissue import find_tissue, glass_color
from histosurv.slides.chunks import Chunker, Gaps
from histosurv.slides.open import open_slide, settle_scale
from histosurv.slides.scale import cell_pixels, store_reduction
from histosurv.slides.slide import Remembered, Slide, shrink_pixels
from histosurv.slides.store import FINE, Facts, Mark, create_image, finish_store
from histosurv.slides.view import View, covering, map_blocks

MAX_UNREADABLE_SHARE = 0.05
PREVIEW_PX = 2000
_FEWEST_CELLS = 4
_MOST_REMEMBERED_PIXELS = (4 * PREVIEW_PX) ** 2


def tile_slide(
    path: Path, mpp: float | None, folder: Path, threads: int, finest: float | None = None
) -> bool:
    """Write the store into `folder`, and a second one if the scan has pixels nearer to `finest`.

    True if some tiles were corrupt, but few enough to be masked.
    """
    with open_slide(path) as slide:
        slide_mpp = settle_scale(slide, mpp)
        view = View(slide, store_reduction(slide_mpp))
        store_mpp = slide_mpp * view.reduction
        cell_px = cell_pixels(store_mpp)
        cell_um = cell_px * store_mpp
        if min(view.shape) < _FEWEST_CELLS * cell_px:
            raise SlideError(
                f"The image is only {min(view.shape) * store_mpp:.0f} µm across: too small to analyse."
            )
        step = _survey_step(view, cell_px)
        slide = _decoding_once(slide, view, step)
        view = View(slide, view.reduction)
        overview, preview, preview_px, gaps = _survey(
            View(slide, view.reduction * step), step, cell_px, threads
        )
        if is_darkfield(overview):
            raise SlideError(
                "The background is dark, as in a fluorescence scan. Only brightfield can be analysed."
            )
        glass = glass_color(overview)
        tissue = find_tissue(overview, glass, cell_um, threads)
        # A cell that the image's edge cuts would count in full as area, but hold only part of its nuclei.
        tissue[view.shape[0] // cell_px :] = tissue[:, view.shape[1] // cell_px :] = False
        chunker = Chunker(view, tissue, cell_px, store_mpp)
        with create_image(folder, view.shape, chunker.chunk) as writer:
            gaps.add(chunker.write(writer, threads))
        finer = view.reduction // store_reduction(slide_mpp, finest)
        if finer > 1:
            close = View(slide, view.reduction // finer)
            second = Chunker(close, tissue, cell_px * finer, store_mpp / finer)
            with create_image(folder / FINE, close.shape, second.chunk) as fine_writer:
                gaps.add(second.write(fine_writer, threads))

    marks = _mark_gaps(tissue, gaps, cell_px * view.reduction, cell_um)
    ink = find_ink(overview, glass, cell_um, threads)
    clean = tissue & ~ink
    with ThreadPoolExecutor(threads) as pool:
        color = pool.submit(tissue_color, overview, clean)
        problem = pool.submit(stain_problem, overview, clean, glass)
        blur = pool.submit(find_blur, chunker.statistics, overview, clean, cell_um, store_mpp, threads)
        folds = pool.submit(find_folds, chunker.statistics, overview, clean, glass, cell_um, threads)
    masks = {Mark.TISSUE: tissue, Mark.INK: ink, Mark.BLUR: blur.result(), Mark.FOLD: folds.result()}
    for mark, mask in masks.items():
        np.bitwise_or(marks, np.uint8(mark), out=marks, where=mask)
    facts = Facts(
        slide_mpp=slide_mpp,
        reduction=view.reduction,
        origin=slide.origin,
        cell_px=cell_px,
        preview_px=preview_px,
        shards=sorted(writer.shards),
        scanner=slide.scanner,
        color_profile="ignored" if slide.has_color_profile else "none",
        color=color.result() if clean.any() else None,
        stain_problem=problem.result(),
    )
    finish_store(folder, facts, marks, preview)
    if finer > 1:
        scale = {"reduction": close.reduction, "cell_px": cell_px * finer, "preview_px": preview_px * finer}
        finish_store(
            folder / FINE,
            facts.model_copy(update=scale | {"shards": sorted(fine_writer.shards)}),
            marks,
            preview,
        )
    return bool(gaps.corrupt)


def _survey_step(store: View, cell_px: int) -> int:
    """The store's pixels for each of the survey's, which serves both the map grid and the preview."""
    step = 1
    while step < cell_px and max(store.shape) > 2 * PREVIEW_PX * step:
        step *= 2
    return step


def _decoding_once(slide: Slide, store: View, step: int) -> Slide:
    """A small slide's survey reads the same level as its store, and JPEG 2000 is too slow to decode twice."""
    level = View(slide, store.reduction * step).level
    if level is not store.level or level.has_jpegs or prod(level.shape) > _MOST_REMEMBERED_PIXELS:
        return slide
    return replace(slide, levels=[Remembered(one) if one is level else one for one in slide.levels])


def _survey(view: View, step: int, cell_px: int, threads: int) -> tuple[np.ndarray, np.ndarray, float, Gaps]:
    """The slide on the map grid, and as a preview with the store pixels to each of its own."""
    pixels, gaps = np.empty((*view.shape, 3), np.uint8), Gaps()
    boxes = view.blocks()
    for box, block in zip(boxes, map_blocks(view.read, boxes, threads), strict=True):
        pixels[box] = block.pixels
        gaps.corrupt += block.corrupt
    fit = min(PREVIEW_PX / max(view.shape), 1)
    size = [max(round(side * fit), 1) for side in view.shape[::-1]]
    preview = cv2.resize(pixels, size, interpolation=cv2.INTER_AREA)
    return shrink_pixels(pixels, cell_px // step), preview, step / fit, gaps


def _mark_gaps(tissue: np.ndarray, gaps: Gaps, cell: int, cell_um: float) -> np.ndarray:
    """Take the gaps out of `tissue`, and begin the marks with those that are corrupt."""
    marks = np.zeros(tissue.shape, np.uint8)
    for box in gaps.absent + gaps.corrupt:
        tissue[covering(box, (cell, cell))] = False
    for box in gaps.corrupt:
        marks[covering(box, (cell, cell))] = Mark.UNREADABLE
    unreadable = np.count_nonzero(marks)
    if unreadable > MAX_UNREADABLE_SHARE * (np.count_nonzero(tissue) + unreadable):
        raise SlideError(
            f"{unreadable * cell_um**2 / 1e6:.3g} mm² cannot be decoded, "
            f"more than {MAX_UNREADABLE_SHARE:.0%} of the tissue. Copy or scan the slide again."
        )
    return marks
