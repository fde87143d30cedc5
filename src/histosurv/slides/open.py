"""Choosing a slide's reader, and settling its scale."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from io import BufferedReader
from pathlib import Path

from histosurv.errors import SlideError
from histosurv.slides.files import FOREIGN_FORMATS, suffix_of
from histosurv.slides.scale import PLAUSIBLE_MPP
from histosurv.slides.slide import CONVERT, Slide, decoding

MAX_AREA_MM2 = 6_000
MAX_PIXELS = 100_000_000_000
_FILL_MPP = "Put its true µm per pixel in the `mpp` column of the slide sheet."


@contextmanager
def open_slide(path: Path) -> Iterator[Slide]:
    with ExitStack() as files:
        file = files.enter_context(path.open("rb"))
        if not file.peek(1):
            raise SlideError("The file is empty. Copy the slide again.")
        with decoding("The file cannot be read as a slide"):
            slide = _read(path, file, files)
        yield slide


def _read(path: Path, file: BufferedReader, files: ExitStack) -> Slide:
    start = file.peek(132)
    if name := FOREIGN_FORMATS.get(suffix_of(path)):
        raise SlideError(f"histosurv has no reader for {name} files. {CONVERT}")
    if start[128:132] == b"DICM":
        from histosurv.slides.dicom import open_dicom

        return open_dicom(path, files)
    if start[:2] in (b"II", b"MM"):
        from histosurv.slides.tiff import open_tiff

        if slide := open_tiff(file):
            return slide
    elif suffix_of(path) in ("png", "jpg", "jpeg"):
        from histosurv.slides.field import open_field

        return open_field(file)
    from histosurv.slides.openslide_formats import open_with_openslide

    return open_with_openslide(path)


def settle_scale(slide: Slide, given: float | None) -> float:
    """Level 0's µm per pixel: the sheet's if it gives one, else the file's. Never a guess."""
    if given is None and slide.mpp is None:
        raise SlideError(f"The file does not say its scale. {_FILL_MPP}")
    across, down = slide.mpp if given is None and slide.mpp else (given or 0, given or 0)
    finest, coarsest = PLAUSIBLE_MPP
    if not finest <= across <= coarsest:
        source = "The file" if given is None else "The slide sheet"
        raise SlideError(
            f"{source} gives {across:.4g} µm per pixel, outside the {finest} to {coarsest} "
            f"that can be analysed. If that is wrong: {_FILL_MPP}"
        )
    if abs(down / across - 1) > 0.02:
        raise SlideError(
            f"The pixels are not square: {across:.4g} by {down:.4g} µm. If that is wrong: {_FILL_MPP}"
        )
    mpp = across if across == down else (across * down) ** 0.5
    height, width = slide.levels[0].shape
    if height * width > MAX_PIXELS or height * width * mpp**2 > MAX_AREA_MM2 * 1e6:
        raise SlideError(
            f"{width:,} × {height:,} pixels at {mpp:.4g} µm is past the limit of {MAX_AREA_MM2:,} mm² or "
            f"{MAX_PIXELS:,} pixels. Check its scale, or split it."
        )
    return mpp
