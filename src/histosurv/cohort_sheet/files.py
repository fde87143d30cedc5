"""Finding the slide files below a folder."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from histosurv.errors import HistosurvError

SLIDE_SUFFIX = re.compile(r"\.(svs|ndpi|scn|bif|(ome\.)?tiff?|mrxs|dcm|png|jpe?g)$", re.IGNORECASE)
_ANNOTATION_SUFFIXES = (".geojson", ".json", ".xml")


@dataclass(frozen=True)
class SlideFile:
    path: Path
    name: str
    """The file's name without its suffix, or the folder's for a DICOM slide of several files."""
    annotations: Path | None


def find_slides(folder: Path) -> list[SlideFile]:
    """Every slide, once however many links lead to it, in the order of the paths."""
    found: dict[Path, SlideFile] = {}
    for here, files in _walk(folder):
        beside = {file.lower(): here / file for file in files}
        slides = [file for file in files if SLIDE_SUFFIX.search(file)]
        dicom = [here / file for file in slides if file.lower().endswith(".dcm")]
        named = [
            (here / file, SLIDE_SUFFIX.sub("", file)) for file in slides if not file.lower().endswith(".dcm")
        ]
        for path, name in named + _dicom_slides(dicom):
            wanted = [
                f"{stem}{suffix}".lower() for stem in (path.name, name) for suffix in _ANNOTATION_SUFFIXES
            ]
            annotations = next((beside[file] for file in wanted if file in beside), None)
            found.setdefault(Path(os.path.realpath(path)), SlideFile(path, name, annotations))
    return sorted(found.values(), key=lambda slide: slide.path)


def _walk(folder: Path) -> Iterator[tuple[Path, list[str]]]:
    """Each folder with its visible files. Links are followed, as cohorts are often put together by them."""

    def refuse(error: OSError) -> None:
        raise HistosurvError(f"{error.filename} cannot be searched for slides: {error.strerror}.")

    seen = set()
    for here, folders, files in os.walk(folder, onerror=refuse, followlinks=True):
        real = os.path.realpath(here)
        if real in seen:
            folders.clear()
            continue
        seen.add(real)
        skipped = {file[:-5].lower() for file in files if file.lower().endswith(".mrxs")}
        skipped |= {"__macosx", "@eadir", "$recycle.bin", "lost+found", "system volume information"}
        # A project kept among its slides holds overlays and thumbnails, which are JPEG files too.
        if "slides.csv" in files and "config.yaml" in files:
            skipped.add("results")
        folders[:] = sorted(name for name in folders if name[0] != "." and name.lower() not in skipped)
        yield Path(here), sorted(file for file in files if not file.startswith("."))


def _dicom_slides(paths: list[Path]) -> list[tuple[Path, str]]:
    """One file and a name for each series. OpenSlide finds a series' other files from any of them."""
    series: dict[str, list[Path]] = {}
    for path in paths:
        series.setdefault(_series_of(path), []).append(path)
    if len(series) == 1 and len(paths) > 1:
        return [(paths[0], paths[0].parent.name)]
    return [(files[0], files[0].stem) for files in series.values()]


def _series_of(path: Path) -> str:
    """A file that shows no series is a slide of its own, which then fails with its reason."""
    import pydicom

    try:
        with pydicom.config.disable_value_validation():
            header = pydicom.dcmread(path, stop_before_pixels=True, specific_tags=["SeriesInstanceUID"])
            return str(header.get("SeriesInstanceUID") or path)
    except (
        pydicom.errors.InvalidDicomError,
        pydicom.errors.BytesLengthException,
        EOFError,
        OSError,
        ValueError,
    ):
        return str(path)
