"""Sorting the images of a TIFF: scenes, their reduced levels and focal planes, and photos of the slide."""

import re
from dataclasses import dataclass
from math import prod
from typing import Any, BinaryIO

import numpy as np
from tifffile import RESUNIT, TiffFile, TiffPageSeries

from histosurv.errors import SlideError
from histosurv.quality.tissue import glass_color
from histosurv.slides.pyramid import Pyramid, without_overviews
from histosurv.slides.slide import Slide
from histosurv.slides.stored_level import StoredLevel
from histosurv.slides.tiff_level import color_problem, tiff_planes
from histosurv.slides.view import read_overview

MAX_IMAGES = 2000
_LARGEST_PHOTO_PX = 4096
# Programs that know no scale write 72 to 300 dpi.
_PAPER_MPP = 80
_PHOTO = re.compile(
    r"(^|[\W_]|slide)(label|macro|overview|thumbnail|preview|map)([\W_]*image)?[\W_]*\d*\W*$", re.IGNORECASE
)
_MICRONS = {"micrometer": 1.0, "nm": 1e-3, "µm": 1.0, "um": 1.0, "micron": 1.0, "\\u00B5m": 1.0, "mm": 1e3}
_TIFF_MICRONS: dict[int, float] = {
    RESUNIT.INCH: 25400.0,
    RESUNIT.CENTIMETER: 1e4,
    RESUNIT.MILLIMETER: 1e3,
    RESUNIT.MICROMETER: 1.0,
}
# Scanners whose files hold one scene.
_SCANNERS = {"svs", "mikroscan", "motic", "huron", "ndpi", "avs", "qpi", "bif", "indica"}


@dataclass
class _Image:
    """One size of one picture."""

    planes: list[StoredLevel]
    page: Any
    mpp: tuple[float, float] | None
    reduced: bool
    """The file says that it is a smaller copy of another image."""
    owner: TiffPageSeries | None
    """The OME image that it belongs to."""


def find_scenes(tiff: TiffFile, file: BinaryIO) -> tuple[list[Pyramid], Any]:
    """The scenes, largest first, and the page that describes the scan."""
    images = sorted(_images(tiff, file), key=lambda image: -prod(image.planes[0].shape))
    if len(images) > MAX_IMAGES:
        raise SlideError(
            f"The file holds {len(images):,} images, past the limit of {MAX_IMAGES:,}. Split it."
        )
    found: dict[Pyramid, _Image] = {}
    for image in images:
        if pyramid := _home(image, found):
            pyramid.add(image.planes)
        elif not (found and image.reduced):
            found[Pyramid(list(image.planes), image.mpp)] = image
    if any(pyramid.mpp and pyramid.mpp[0] < _PAPER_MPP for pyramid in found):
        for pyramid in found:
            pyramid.mpp = pyramid.mpp if pyramid.mpp and pyramid.mpp[0] < _PAPER_MPP else None
    main, *others = sorted(without_overviews(list(found)), key=lambda pyramid: pyramid.mpp is None)
    scenes = [main, *(other for other in others if not _is_photo(other, main, found))]
    return scenes, found[main].page


def _images(tiff: TiffFile, file: BinaryIO) -> list[_Image]:
    kind, all_series = tiff.series[0].kind, list(tiff.series)
    if kind in ("svs", "mikroscan", "motic", "huron"):
        # tifffile takes these by their order, which fails without a thumbnail or with uneven focal planes.
        all_series = [one for one in tiff.series(kind="generic", squeeze=True) if one.keyframe.is_tiled]
        all_series = all_series or [tiff.series[0]]
    # Of an OME-TIFF in several files, each file is a slide, with the images that it holds.
    all_series = [one for one in all_series if any(page and page.parent is tiff for page in one.pages)]
    scans = [one for one in all_series if not _is_named_photo(one)] or all_series[:1]
    largest = max(scans, key=lambda one: (one.sizes["Y"] * one.sizes["X"], not color_problem(one)))
    if problem := color_problem(largest):
        raise SlideError(problem)
    images = []
    for series in scans:
        for level in series.levels:
            page = level.keyframe
            if color_problem(level) or (level is not series and _is_named_photo(level)):
                continue
            planes: list[StoredLevel] = list(tiff_planes(level, file))
            # Pages of one size may be focal planes or scenes, unless the file says which.
            stacks = [planes] if kind in _SCANNERS or "Z" in level.axes else [[plane] for plane in planes]
            reduced = page.is_reduced or page.is_subifd or kind in _SCANNERS
            owner = series if kind == "ome" else None
            images += [_Image(stack, page, _scale(tiff, level), reduced, owner) for stack in stacks]
    return images


def _is_named_photo(series: TiffPageSeries) -> bool:
    description = series.keyframe.description
    named = _PHOTO.search(series.name) or (len(description) < 80 and _PHOTO.search(description))
    return bool(named or re.search(r"\n(label|macro) ", description[:80]))


def _home(image: _Image, found: dict[Pyramid, _Image]) -> Pyramid | None:
    """The pyramid that the image is a level or a focal plane of. Where tags do not tell, pixels do."""
    level = image.planes[0]
    alike = [
        (pyramid, first) for pyramid, first in reversed(found.items()) if pyramid.has_proportions_of(level)
    ]
    if image.owner is not None:
        # Separate OME images of one size are scenes, but old converters make an image of each level.
        alike = [
            (pyramid, first)
            for pyramid, first in alike
            if first.owner is image.owner or (not image.reduced and pyramid.shape[1] > 1.4 * level.shape[1])
        ]
    if image.reduced and len(alike) == 1 and (image.owner is not None or len(found) == 1):
        return alike[0][0]
    return next((pyramid for pyramid, _ in alike if pyramid.shows(level)), None)


def _is_photo(pyramid: Pyramid, main: Pyramid, images: dict[Pyramid, _Image]) -> bool:
    """Whether an image without a telling name came from another camera than the scan. One sign is too few."""
    if max(pyramid.shape) > _LARGEST_PHOTO_PX:
        return False
    signs = (pyramid.mpp is None) + (images[main].page.is_tiled and not images[pyramid].page.is_tiled)
    if signs != 1:
        return signs == 2
    own, scan = (
        glass_color(read_overview(Slide(one.levels(0), None, ""), 512)[0]) for one in (pyramid, main)
    )
    return bool(np.abs(np.subtract(own, scan)).max() > 6)


def _scale(tiff: TiffFile, series: TiffPageSeries) -> tuple[float, float] | None:
    page = series.keyframe
    if tiff.is_svs:
        stated = re.search(r"\|\s*MPP\s*=\s*([\d.,]+)", tiff.pages.first.description)
        if stated:
            return (float(stated[1].replace(",", ".")),) * 2
    elif series.kind in ("ome", "bif") and (unit := _MICRONS.get(series.coord_units.get("X", ""))):
        across = series.coord_scales["X"] * unit
        return across, series.mpp[1] if series.mpp else across
    unit = _MICRONS.get((tiff.imagej_metadata or {}).get("unit", "")) or _TIFF_MICRONS.get(
        page.resolutionunit
    )
    if not unit or "XResolution" not in page.tags or not all(page.resolution):
        return None
    return unit / page.resolution[0], unit / page.resolution[1]
