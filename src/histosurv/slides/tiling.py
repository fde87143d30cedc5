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
from histosurv.quality.stain import discolored_glass, is_darkfield, stain_problem, tissue_color
from histosurv.quality.tissue import find_tissue, glass_color
from histosurv.slides.chunks import Chunker
from histosurv.slides.gaps import Gaps, gap_cells, lost_tissue, require_readable
from histosurv.slides.open import open_slide, settle_scale
from histosurv.slides.scale import cell_pixels, store_reduction
from histosurv.slides.slide import Remembered, Slide, shrink_pixels
from histosurv.slides.store import FINE, Facts, Mark, create_image, finish_store
from histosurv.slides.view import View, map_blocks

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
        survey = View(slide, view.reduction * step)
        overview, preview, preview_px, gaps = _survey(survey, step, cell_px, threads)
        if is_darkfield(overview):
            raise SlideError(
                "The background is dark, as in a fluorescence scan. Only brightfield can be analysed."
            )
        cell = cell_px * view.reduction
        if color_seen := discolored_glass(overview, gap_cells(gaps.absent, overview.shape[:2], cell)):
            raise SlideError(
                f"The glass decodes as RGB {color_seen}, which is far from neutral: the colour decoding is "
                "wrong, as when a converter mixes up RGB and YCbCr. Use the scanner's own file, or "
                "convert it again without copying its compressed tiles."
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

    absent, unreadable = (gap_cells(boxes, tissue.shape, cell) for boxes in (gaps.absent, gaps.corrupt))
    if gaps.absent:
        unreadable |= lost_tissue(absent, tissue, overview, glass, cell_um, survey.level is view.level)
    if gaps.absent or gaps.corrupt:
        tissue &= ~(absent | unreadable)
    require_readable(unreadable, tissue, cell_um)
    ink = find_ink(overview, glass, cell_um, threads)
    clean = tissue & ~ink
    with ThreadPoolExecutor(threads) as pool:
        color = pool.submit(tissue_color, overview, clean)
        problem = pool.submit(stain_problem, overview, clean, glass)
        blur = pool.submit(find_blur, chunker.statistics, overview, clean, cell_um, store_mpp, threads)
        folds = pool.submit(find_folds, chunker.statistics, overview, clean, glass, cell_um, threads)
    masks = {Mark.TISSUE: tissue, Mark.INK: ink, Mark.BLUR: blur.result(), Mark.FOLD: folds.result()}
    marks = np.zeros(tissue.shape, np.uint8)
    for mark, mask in (masks | {Mark.UNREADABLE: unreadable}).items():
        np.bitwise_or(marks, np.uint8(mark), out=marks, where=mask)
    facts = Facts(
        slide_mpp=slide_mpp,
        reduction=view.reduction,
        origin=slide.origin,
        cell_px=cell_px,
        preview_px=preview_px,
        shards=sorted(writer.shards),
        scenes=slide.scenes,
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
        gaps.add(Gaps(block.absent, block.corrupt))
    fit = min(PREVIEW_PX / max(view.shape), 1)
    size = [max(round(side * fit), 1) for side in view.shape[::-1]]
    preview = cv2.resize(pixels, size, interpolation=cv2.INTER_AREA)
    return shrink_pixels(pixels, cell_px // step), preview, step / fit, gaps
