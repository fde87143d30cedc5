"""DICOM whole-slide images. OpenSlide reads only one focal plane, and trusts the colour tags."""

import os
from collections.abc import Sequence
from contextlib import ExitStack
from math import ceil, prod
from pathlib import Path
from typing import Any, BinaryIO

import imagecodecs
import numpy as np
import pydicom
from pydicom import uid
from pydicom.encaps import generate_fragments, parse_basic_offsets, parse_fragments

from histosurv.errors import SlideError
from histosurv.slides.color import ycbcr_to_rgb
from histosurv.slides.files import dicom_series, slide_files
from histosurv.slides.pyramid import Pyramid, without_overviews
from histosurv.slides.scenes import join_scenes
from histosurv.slides.slide import CONVERT, CUT_SHORT, MAX_SEGMENT_PIXELS, Slide
from histosurv.slides.stored_level import Bytes, StoredLevel

_RAW = (uid.ExplicitVRLittleEndian, uid.ImplicitVRLittleEndian)
_JPEG = (uid.JPEGBaseline8Bit, uid.JPEGExtended12Bit)
_SAME_CORNER_MM = 0.2
_PIXEL_DATA = b"\xe0\x7f\x10\x00"


def open_dicom(path: Path, files: ExitStack) -> Slide:
    """The slide of the series that `path` belongs to. Its files stay open until `files` closes."""
    headers: dict[Pyramid, Any] = {}
    with pydicom.config.disable_value_validation():
        for parts in _images(path, files):
            header, planes = parts[0][0], _planes(parts)
            homes = (one for one, first in headers.items() if _same_region(one, first, planes[0], header))
            if home := next(homes, None):
                home.add(planes)
            else:
                headers[Pyramid(planes, _scale(header))] = header
        scenes = without_overviews(list(headers))
        header = headers[scenes[0]]
        scanner = f"{header.get('Manufacturer', '')} {header.get('ManufacturerModelName', '')}".strip()
        profile = any("ICCProfile" in each for each in header.get("OpticalPathSequence", []))
    return join_scenes([Slide(one.sharpest(), one.mpp, scanner, has_color_profile=profile) for one in scenes])


def _images(path: Path, files: ExitStack) -> list[list[tuple[Any, BinaryIO]]]:
    """The header and the file of each part of each image, largest first."""
    series = dicom_series(path)
    images: dict[str, list[tuple[Any, BinaryIO]]] = {}
    for other in sorted(slide_files(path)):
        if dicom_series(other) == series:
            file = files.enter_context(other.open("rb"))
            header = pydicom.dcmread(file, stop_before_pixels=True)
            # The other kinds are labels, overviews and thumbnails.
            if "TotalPixelMatrixRows" in header and "VOLUME" in header.ImageType:
                name = header.get("ConcatenationUID") or header.SOPInstanceUID
                images.setdefault(name, []).append((header, file))
    if not images:
        raise SlideError("This DICOM series holds no whole-slide image. Are some of its files missing?")
    return sorted(images.values(), key=lambda parts: (-prod(_shape(parts[0][0])), _depth(parts[0][0])))


def _shape(header: Any) -> tuple[int, int]:
    return header.TotalPixelMatrixRows, header.TotalPixelMatrixColumns


def _corner(header: Any) -> Any:
    return (header.get("TotalPixelMatrixOriginSequence") or [{}])[0]


def _depth(header: Any) -> float:
    return float(_corner(header).get("ZOffsetInSlideCoordinateSystem") or 0)


def _same_region(pyramid: Pyramid, first: Any, level: StoredLevel, header: Any) -> bool:
    """Whether an image is a level or a focal plane of the pyramid, and not a scene of its own."""
    if (name := header.get("PyramidUID")) and name == first.get("PyramidUID"):
        return True
    apart = any(
        abs(float(_corner(first).get(axis) or 0) - float(_corner(header).get(axis) or 0)) > _SAME_CORNER_MM
        for axis in ("XOffsetInSlideCoordinateSystem", "YOffsetInSlideCoordinateSystem")
    )
    if apart and level.shape == pyramid.shape:
        return False
    if not apart and pyramid.mpp and (scale := _scale(header)) and (step := scale[0] / pyramid.mpp[0]) > 1.4:
        # A level may be padded to whole tiles.
        return bool((np.abs(np.divide(pyramid.shape, step) - level.shape) <= np.add(level.tile, 1)).all())
    return pyramid.has_proportions_of(level) and pyramid.shows(level)


def _scale(header: Any) -> tuple[float, float] | None:
    for group in header.get("SharedFunctionalGroupsSequence", []):
        for measures in group.get("PixelMeasuresSequence", []):
            if (spacing := measures.get("PixelSpacing")) and all(spacing):
                return float(spacing[1]) * 1000, float(spacing[0]) * 1000
    return None


def _planes(parts: list[tuple[Any, BinaryIO]]) -> list[StoredLevel]:
    """The focal planes of one image, whose frames may be shared out over several files."""
    parts = sorted(parts, key=lambda part: part[0].get("InConcatenationNumber", 0))
    header = parts[0][0]
    if (header.SamplesPerPixel, header.BitsAllocated) != (3, 8):
        raise SlideError(
            f"The image has {header.SamplesPerPixel} samples of {header.BitsAllocated} bits a pixel, "
            "not one 8-bit RGB picture. Only brightfield colour scans can be analysed."
        )
    if len(parts) < header.get("InConcatenationTotalNumber", 1):
        raise SlideError("Some files of this DICOM series are missing. Copy the slide again.")
    frames = np.concatenate([_frames(*part) for part in parts])
    grid = (ceil(_shape(header)[0] / header.Rows), ceil(_shape(header)[1] / header.Columns))
    if (
        header.get("DimensionOrganizationType") == "TILED_FULL"
        or "PerFrameFunctionalGroupsSequence" not in header
    ):
        if len(frames) % prod(grid):
            raise SlideError("Some frames of this DICOM series are missing. Copy the slide again.")
        stack = frames.reshape(-1, *grid, 3)
    else:
        plane, row, column = _positions([part for part, _ in parts])
        stack = np.zeros((plane.max() + 1, *grid, 3), np.int64)
        stack[plane, row, column] = frames
    return [_DicomLevel(header, each) for each in stack]


def _positions(headers: list[Any]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The focal plane, row and column of each frame of a sparse image."""
    places = [
        group.PlanePositionSlideSequence[0]
        for one in headers
        for group in one.PerFrameFunctionalGroupsSequence
    ]
    corners = [
        (place.RowPositionInTotalImagePixelMatrix - 1, place.ColumnPositionInTotalImagePixelMatrix - 1)
        for place in places
    ]
    tiles, off_grid = np.divmod(corners, (headers[0].Rows, headers[0].Columns))
    if off_grid.any() or tiles.min() < 0:
        raise SlideError(f"The frames of this DICOM image overlap, or lie on no grid. {CONVERT}")
    # The focus may follow the tissue from tile to tile, so depths are ranked at each place.
    depths = [float(place.get("ZOffsetInSlideCoordinateSystem") or 0) for place in places]
    order = np.lexsort((depths, *tiles.T))
    _, starts, groups = np.unique(tiles[order], axis=0, return_index=True, return_inverse=True)
    plane = np.empty(len(order), int)
    plane[order] = np.arange(len(order)) - starts[groups]
    return plane, tiles[:, 0], tiles[:, 1]


def _frames(header: Any, file: BinaryIO) -> np.ndarray:
    """The descriptor, offset and size of each frame. `file` stands at the pixel data."""
    syntax, count = header.file_meta.TransferSyntaxUID, int(header.get("NumberOfFrames") or 1)
    known = (*_RAW, *_JPEG, *uid.JPEG2000TransferSyntaxes, *uid.JPEGLSTransferSyntaxes)
    if syntax not in known or (
        syntax in _RAW and header.PhotometricInterpretation not in ("RGB", "YBR_FULL")
    ):
        raise SlideError(f"{header.PhotometricInterpretation} in {syntax.name} cannot be decoded. {CONVERT}")
    if header.Rows * header.Columns > MAX_SEGMENT_PIXELS:
        raise SlideError(f"A frame is past the limit of {MAX_SEGMENT_PIXELS:,} pixels. {CONVERT}")
    end = os.fstat(file.fileno()).st_size
    if not file.read(8 if syntax.is_implicit_VR else 12).startswith(_PIXEL_DATA):
        raise SlideError(CUT_SHORT)
    if syntax in _RAW:
        edges = file.tell() + np.arange(count + 1) * header.Rows * header.Columns * 3
    else:
        table = parse_basic_offsets(file) or np.frombuffer(header.get("ExtendedOffsetTable") or b"", "<u8")
        starts = file.tell() + np.array(table, np.int64) if len(table) else parse_fragments(file)[1]
        if len(starts) > count:
            raise SlideError(f"The file does not say where each of its frames starts. {CONVERT}")
        edges = np.append(starts, end)
    sizes = np.diff(edges)
    if len(sizes) < count or edges.max() > end:
        raise SlideError(CUT_SHORT)
    # An empty frame is an item's header alone, and the last is followed by a delimiter.
    return np.column_stack([np.full(count, file.fileno()), edges[:-1], np.where(sizes > 16, sizes, 0)])


class _DicomLevel(StoredLevel):
    def __init__(self, header: Any, frames: np.ndarray) -> None:
        self.frames, self.tile_bytes, self.downsample = frames, frames[..., 2], 1
        self.shape, self.tile = _shape(header), (header.Rows, header.Columns)
        syntax = header.file_meta.TransferSyntaxUID
        self.raw, self.planar = syntax in _RAW, bool(header.get("PlanarConfiguration"))
        self.codec = (
            "jpeg" if syntax in _JPEG else "jpeg2000" if syntax in uid.JPEG2000TransferSyntaxes else None
        )
        self.has_jpegs = self.codec == "jpeg"
        self.tagged_ycbcr = header.PhotometricInterpretation.startswith("YBR")

    def read_tiles(self, row: int, columns: range) -> Sequence[Bytes]:
        frames = self.frames[row, columns.start : columns.stop].tolist()
        items = [os.pread(descriptor, size, offset) for descriptor, offset, size in frames]
        return items if self.raw else [self._payload(each) for each in items]

    def _payload(self, items: bytes) -> bytes:
        try:
            data = b"".join(generate_fragments(items))
        except ValueError:
            # The decoder refuses it in turn, which makes it a corrupt tile.
            return items
        # Frames are padded to an even length.
        return data.removesuffix(b"\0") if self.has_jpegs else data

    def decode_other(self, row: int, column: int) -> np.ndarray:
        data = self.read_tile(row, column)
        if not self.raw:
            pixels = imagecodecs.jpegls_decode(data)
        elif self.planar:
            pixels = np.dstack(list(np.frombuffer(data, np.uint8).reshape(3, *self.tile)))
        else:
            pixels = np.frombuffer(data, np.uint8).reshape(*self.tile, 3)
        return ycbcr_to_rgb(pixels) if self.tagged_ycbcr else pixels
