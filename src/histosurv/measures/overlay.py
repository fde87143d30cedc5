"""The picture that lets a pathologist check a slide's score at a glance."""

from pathlib import Path

import cv2
import numpy as np
import simplejpeg

from histosurv.measures.compartments import Compartments

TUMOR, STROMA, LYMPHOCYTE = (0xD7, 0x19, 0x1C), (0x2C, 0x7B, 0xB6), (0x00, 0xC8, 0x53)
_THUMBNAIL_PX = 320
_DOT_UM = 2.5


def draw_overlay(
    preview: np.ndarray, compartments: Compartments, lymphocytes: np.ndarray, cell_px: float, cell_um: float
) -> np.ndarray:
    """`lymphocytes` are x and y in map cells, and `cell_px` is a map cell's side in the preview."""
    picture = preview.copy()
    excluded = _enlarge(compartments.excluded, cell_px, preview.shape)
    cv2.copyTo(cv2.addWeighted(picture, 0.35, picture, 0, 0.65 * 110), excluded, picture)
    # Red on pink is hard to see, so tumour is also paled inside its outline.
    tumor, stroma = (
        _enlarge(mask, cell_px, preview.shape) for mask in (compartments.tumor, compartments.stroma)
    )
    cv2.copyTo(cv2.addWeighted(picture, 0.62, picture, 0, 0.38 * 255), tumor, picture)

    radius = _DOT_UM / cell_um * cell_px
    dots: np.ndarray = np.zeros(preview.shape[:2], np.float32)
    x, y = np.minimum(lymphocytes * cell_px, np.array(dots.shape[::-1]) - 1).astype(int).T
    np.add.at(dots, (y, x), 1)
    if radius >= 1:
        dots = cv2.dilate(dots, cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * round(radius) + 1,) * 2))
    # Where a pixel is wider than a cell, it is as green as it is crowded.
    cover = np.minimum(dots * min(8 * radius**2, 1), 1)
    picture = cv2.blendLinear(_flat(picture, LYMPHOCYTE), picture, cover, 1 - cover)

    width = int(np.clip(round(cell_px / 2), 1, 4))
    for mask, color in ((stroma, STROMA), (tumor, TUMOR)):
        inner = cv2.erode(mask, cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3)), iterations=width)
        cv2.copyTo(_flat(picture, color), mask - inner, picture)
    return picture


def _flat(like: np.ndarray, color: tuple[int, int, int]) -> np.ndarray:
    return cv2.merge([np.full(like.shape[:2], level, np.uint8) for level in color])


def _enlarge(mask: np.ndarray, factor: float, shape: tuple[int, ...]) -> np.ndarray:
    onto = np.array([[factor, 0, (factor - 1) / 2], [0, factor, (factor - 1) / 2]])
    smooth = cv2.warpAffine(mask * np.uint8(255), onto, shape[1::-1], borderMode=cv2.BORDER_REPLICATE)
    return (smooth > 127).view(np.uint8)


def write_overlays(
    preview: np.ndarray,
    compartments: Compartments,
    lymphocytes: np.ndarray,
    cell_px: float,
    cell_um: float,
    folder: Path,
) -> None:
    """The thumbnail is drawn anew, as outlines would vanish if the overlay were shrunk."""
    for name, fit in (("overlay.jpg", 1), ("thumbnail.jpg", min(_THUMBNAIL_PX / max(preview.shape), 1))):
        size = [max(round(side * fit), 1) for side in preview.shape[1::-1]]
        ground = cv2.resize(preview, size, interpolation=cv2.INTER_AREA)
        picture = draw_overlay(ground, compartments, lymphocytes, cell_px * fit, cell_um)
        (folder / name).write_bytes(simplejpeg.encode_jpeg(picture, 80))
