"""Large JPEG slides laid out from real labelled tiles, for the other benchmarks."""

from collections.abc import Iterator
from functools import cache
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
import simplejpeg
import tifffile
from PIL import Image

_PIECE_PX = 480
_TILE_PX = 240
PIECE_MM2 = (_PIECE_PX * 0.5 / 1000) ** 2


def square_layout(area_mm2: float) -> np.ndarray:
    """Which pieces are tissue: a square of at least this area, with a rim of glass."""
    return np.pad(np.ones((int(np.ceil((area_mm2 / PIECE_MM2) ** 0.5)),) * 2, bool), 2)


def write_mosaic(path: Path, data: Path, tissue: np.ndarray, zoom: int = 1, seed: int = 0) -> Path:
    """An SVS with 4× steps and JPEG quality 70. At `zoom` 2 it is a 40× scan, of enlarged pixels."""
    folder = data / "data" / "labelled" / "brca-m2c"
    images = [np.asarray(Image.open(folder / name)) for name in pd.read_csv(folder / "index.csv")["image"]]
    pieces = [np.full((_PIECE_PX, _PIECE_PX, 3), 243, np.uint8)]
    pieces += [image[:_PIECE_PX, :_PIECE_PX] for image in images if min(image.shape[:2]) >= _PIECE_PX]
    layout = np.random.default_rng(seed).integers(1, len(pieces), tissue.shape) * tissue

    @cache
    def sized(piece: int, side: int) -> np.ndarray:
        how = cv2.INTER_CUBIC if side > _PIECE_PX else cv2.INTER_AREA
        return cv2.resize(pieces[piece], (side, side), interpolation=how)

    @cache
    def encoded(block: tuple[tuple[int, ...], ...], side: int, top: int, left: int) -> bytes:
        pixels = np.vstack([np.hstack([sized(piece, side) for piece in row]) for row in block])
        tile = np.ascontiguousarray(pixels[top : top + _TILE_PX, left : left + _TILE_PX])
        return simplejpeg.encode_jpeg(tile, 70, colorsubsampling="420")

    def tiles(side: int) -> Iterator[bytes]:
        span = max(_TILE_PX // side, 1)
        padded = np.pad(layout, (0, span))
        for top in range(0, layout.shape[0] * side, _TILE_PX):
            for left in range(0, layout.shape[1] * side, _TILE_PX):
                block = padded[top // side :, left // side :][:span, :span]
                yield encoded(tuple(map(tuple, block.tolist())), side, top % side, left % side)

    with tifffile.TiffWriter(path, bigtiff=True) as file:
        for step in (1, 4, 16):
            side = _PIECE_PX * zoom // step
            shape = (layout.shape[0] * side, layout.shape[1] * side, 3)
            text = f"Aperio Image Library v12.0.15\r\n{shape[1]}x{shape[0]} JPEG/YCC Q=70|MPP = {0.5 / zoom}"
            options = {
                "tile": (_TILE_PX, _TILE_PX),
                "compression": "jpeg",
                "description": text,
                "metadata": None,
            }
            file.write(tiles(side), shape=shape, dtype="uint8", **options)
            if step == 1:
                file.write(
                    pieces[0][:64, :64], description="Aperio Image Library v12.0.15\r\n", metadata=None
                )
    return path
