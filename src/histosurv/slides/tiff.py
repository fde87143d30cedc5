"""SVS, NDPI, QPTIFF, OME-TIFF and generic TIFF."""

import re
from typing import Any, BinaryIO, cast

from tifffile import TiffFile
from tiffslide import TiffSlide

from histosurv.slides.scenes import join_scenes
from histosurv.slides.slide import Slide
from histosurv.slides.tiff_images import find_scenes


def open_tiff(file: BinaryIO) -> Slide | None:
    """None for the vendors whose tiles overlap, are padded or lie in several images."""
    tiff = TiffSlide(cast(Any, file)).ts_tifffile
    if tiff.is_scn or tiff.is_philips or tiff.is_trestle or (tiff.is_bif and not _abuts(tiff)):
        return None
    scenes, page = find_scenes(tiff, file)
    if tiff.is_svs:
        serial = re.search(r"\|\s*ScanScope ID\s*=([^|]*)", tiff.pages.first.description)
        scanner = f"Aperio {serial[1].strip() if serial else ''}"
    else:
        scanner = " ".join(str(page.tags.valueof(tag, "")) for tag in ("Make", "Model"))
    profile = "InterColorProfile" in page.tags
    return join_scenes(
        [Slide(scene.sharpest(), scene.mpp, scanner.strip(), has_color_profile=profile) for scene in scenes]
    )


def _abuts(tiff: TiffFile) -> bool:
    """Whether it is a Ventana DP 200 file, which OpenSlide refuses, with tiles that need no stitching."""
    joints = b"".join(page.aspage().tags.valueof("XMP", b"") for page in tiff.pages)
    return b'Direction="LEFT"' in joints and not re.search(rb'Overlap[XY]="(?!0")', joints)
