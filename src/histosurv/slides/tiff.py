"""SVS, NDPI, OME-TIFF and generic TIFF: which pages are the pyramid, and at what scale."""

from math import log2
from typing import Any, BinaryIO, cast
from xml.etree import ElementTree

from tifffile import RESUNIT, TiffFile, TiffPageSeries
from tiffslide import TiffSlide

from histosurv.errors import SlideError
from histosurv.slides.slide import Level, Slide
from histosurv.slides.tiff_level import TiffLevel

_MICRONS = {"nm": 1e-3, "µm": 1.0, "um": 1.0, "micron": 1.0, "\\u00B5m": 1.0, "mm": 1e3, "cm": 1e4}
_TIFF_MICRONS = {
    RESUNIT.INCH: 25400.0,
    RESUNIT.CENTIMETER: 1e4,
    RESUNIT.MILLIMETER: 1e3,
    RESUNIT.MICROMETER: 1.0,
}
_LARGEST_SNAPSHOT_PX = 4096


def open_tiff(file: BinaryIO) -> Slide | None:
    """None for the vendors whose tiles overlap, are padded or lie in several images or focal planes."""
    reader = TiffSlide(cast(Any, file))
    tiff = reader.ts_tifffile
    if tiff.is_scn or tiff.is_bif or tiff.is_philips or (tiff.is_ndpi and "Z" in tiff.series[0].axes):
        return None
    images = [
        series for series in tiff.series if series.name.lower() not in ("label", "macro", "thumbnail", "map")
    ]
    main = max(images, key=lambda series: _shape(series)[0] * _shape(series)[1])
    page = main.keyframe
    if tiff.is_svs:
        stated = reader.properties.get("aperio.MPP")
        mpp = (float(str(stated).replace(",", ".")),) * 2 if stated else None
        scanner = f"Aperio {reader.properties.get('aperio.ScanScope ID', '')}"
    else:
        mpp = _ome_scale(tiff, main)
        scanner = " ".join(str(page.tags.valueof(tag, "")) for tag in ("Make", "Model"))
    return Slide(
        levels=_pyramid(main, images, file),
        mpp=mpp or _tagged_scale(tiff, page),
        scanner=scanner.strip(),
        has_color_profile="InterColorProfile" in page.tags,
    )


def _shape(series: TiffPageSeries) -> tuple[int, int]:
    return series.keyframe.imagelength, series.keyframe.imagewidth


def _pyramid(main: TiffPageSeries, images: list[TiffPageSeries], file: BinaryIO) -> list[Level]:
    height, width = _shape(main)
    levels: dict[int, Level] = {1: TiffLevel(main, 1, file)}
    for series in (level for image in images for level in image.levels if level is not main):
        rows, columns = _shape(series)
        downsample = 2 ** round(log2(width / columns))
        fits = max(abs(height / downsample - rows), abs(width / downsample - columns)) <= 1
        reduced = series in main.levels or series.keyframe.is_reduced
        other_shape = abs(rows / columns * width / height - 1) > 0.01
        if fits and downsample > 1 and (reduced or series.keyframe.is_tiled):
            levels.setdefault(downsample, TiffLevel(series, downsample, file))
        elif not reduced and (downsample == 1 or (max(rows, columns) > _LARGEST_SNAPSHOT_PX and other_shape)):
            raise SlideError("The file holds several images. Export each as a slide of its own.")
    return [levels[downsample] for downsample in sorted(levels)]


def _ome_scale(tiff: TiffFile, main: TiffPageSeries) -> tuple[float, float] | None:
    if not tiff.ome_metadata:
        return None
    for pixels in ElementTree.fromstring(tiff.ome_metadata).iterfind(".//{*}Pixels"):
        if (int(pixels.attrib["SizeY"]), int(pixels.attrib["SizeX"])) == _shape(main) and pixels.get(
            "PhysicalSizeX"
        ):
            x, y = (
                float(pixels.attrib[name]) * _MICRONS[pixels.get(f"{name}Unit", "µm")]
                for name in (
                    "PhysicalSizeX",
                    "PhysicalSizeY" if pixels.get("PhysicalSizeY") else "PhysicalSizeX",
                )
            )
            return x, y
    return None


def _tagged_scale(tiff: TiffFile, page: Any) -> tuple[float, float] | None:
    unit = _MICRONS.get((tiff.imagej_metadata or {}).get("unit", "")) or _TIFF_MICRONS.get(
        page.resolutionunit
    )
    if not unit or "XResolution" not in page.tags or not all(page.resolution):
        return None
    return unit / page.resolution[0], unit / page.resolution[1]
