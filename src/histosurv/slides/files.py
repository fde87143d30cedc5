"""Which files are slides, and which further files belong to one. Planning imports this, so it stays light."""

import re
from pathlib import Path

READ_SUFFIXES = (
    *("svs", "ndpi", "vms", "vmu", "scn", "bif", "mrxs", "czi", "qptiff", "avs", "svslide", "dcm", "dicom"),
    *("tif", "tiff", "btf", "tf2", "tf8", "png", "jpg", "jpeg"),
)
FOREIGN_FORMATS = {
    "vsi": "Olympus VSI",
    "isyntax": "Philips iSyntax",
    "i2syntax": "Philips iSyntax",
    "kfb": "KFBIO KFB",
    "sdpc": "Sqray SDPC",
    "nd2": "Nikon ND2",
    "lif": "Leica LIF",
    "zvi": "Zeiss ZVI",
}
"""Slides that no reader here knows. They are listed all the same, and fail with a way to convert."""
_HAMAMATSU_FILE = re.compile(
    r"^(?:ImageFile[^=]*|MapFile|OptimisationFile|MacroImage)\s*=(.+)$", re.MULTILINE
)


def suffix_of(path: Path) -> str:
    return path.suffix[1:].lower()


def is_dicom(path: Path) -> bool:
    """Archives name DICOM files by a number or a UID, with no suffix."""
    if suffix_of(path) in ("dcm", "dicom"):
        return True
    if path.name == "DICOMDIR" or re.search("[a-z]", suffix_of(path)) or not path.is_file():
        return False
    try:
        with path.open("rb") as file:
            return file.read(132)[128:] == b"DICM"
    except PermissionError:
        return False


def dicom_series(path: Path) -> str:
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


def slide_files(path: Path) -> list[Path]:
    """MRXS keeps its pixels in a folder beside the file, VMS in files that it names, DICOM in its folder."""
    if suffix_of(path) == "mrxs":
        others = [file for file in path.with_suffix("").iterdir() if file.is_file()]
    elif suffix_of(path) in ("vms", "vmu"):
        with path.open(errors="surrogateescape") as index:
            named = [path.parent / name.strip() for name in _HAMAMATSU_FILE.findall(index.read(1 << 20))]
        others = [file for file in named if file.is_file()]
    elif is_dicom(path):
        others = [file for file in path.parent.glob("[!.]*") if file != path and is_dicom(file)]
    else:
        others = []
    return [path, *sorted(others)]
