"""Finding the slide files below a folder."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from histosurv.errors import HistosurvError
from histosurv.slides.files import (
    FOREIGN_FORMATS,
    READ_SUFFIXES,
    dicom_series,
    is_dicom,
    slide_files,
    suffix_of,
)

SLIDE_SUFFIX = re.compile(rf"(\.ome)?\.({'|'.join((*READ_SUFFIXES, *FOREIGN_FORMATS))})$", re.IGNORECASE)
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
        paths = [here / file for file in files]
        dicom = list(filter(is_dicom, paths))
        for path, name in _named_slides(sorted({*paths} - {*dicom})) + _dicom_slides(dicom):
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


def _named_slides(paths: list[Path]) -> list[tuple[Path, str]]:
    """Not the JPEG files of a VMS slide, nor a file that cannot be read and has been converted."""
    indexes = [path for path in paths if suffix_of(path) in ("vms", "vmu") and os.access(path, os.R_OK)]
    parts = {part for index in indexes for part in slide_files(index)[1:]}
    named = [
        (path, SLIDE_SUFFIX.sub("", path.name))
        for path in paths
        if SLIDE_SUFFIX.search(path.name) and path not in parts
    ]
    converted = {name for path, name in named if suffix_of(path) in ("tif", "tiff", "btf", "svs")}
    return [
        (path, name) for path, name in named if not (suffix_of(path) in FOREIGN_FORMATS and name in converted)
    ]


def _dicom_slides(paths: list[Path]) -> list[tuple[Path, str]]:
    """One file and a name for each series. The reader finds a series' other files from any of them."""
    series: dict[str, list[Path]] = {}
    for path in paths:
        series.setdefault(dicom_series(path), []).append(path)
    if len(series) == 1 and len(paths) > 1:
        return [(paths[0], paths[0].parent.name)]
    return [(files[0], SLIDE_SUFFIX.sub("", files[0].name)) for files in series.values()]
