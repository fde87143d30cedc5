"""Decoding JPEG tiles straight to a smaller size, and many of them in one call."""

from collections.abc import Sequence
from itertools import cycle

import numpy as np
import simplejpeg

from histosurv.slides.slide import shrink_pixels

END = b"\xff\xd9"
_ADOBE = b"\xff\xee\x00\x0eAdobe\x00\x64\x00\x00\x00\x00"
_BASELINE_FRAME, _SCAN = b"\xff\xc0", b"\xff\xda"
_RESTART_INTERVAL = b"\xff\xdd\x00\x04"
_RESTARTS = [bytes([0xFF, 0xD0 + number]) for number in range(8)]
_MOST_SHRINK = 8
_MOST_ROWS = 65_500
# The height and width of what is coded as one unit, by the subsampling of colour.
_UNITS = {"444": (8, 8), "422": (8, 16), "420": (16, 16)}


def preamble(file: bytes) -> bytes:
    """The start of a JPEG, with the segments (JFIF, Adobe) from which decoders take its colour space."""
    stop = 2
    while b"\xff\xe0" <= file[stop : stop + 2] <= b"\xff\xef":
        stop += 2 + int.from_bytes(file[stop + 2 : stop + 4])
    return file[:stop]


def jpeg_head(ycbcr: bool, tables: bytes) -> bytes:
    """A start that states the colour space in Adobe's segment, and has the tables that the tiles share."""
    return b"\xff\xd8" + _ADOBE + bytes([ycbcr]) + tables[len(preamble(tables)) : -2]


def decode_reduced(file: bytes, shrink: int) -> np.ndarray:
    """libjpeg skips much of its work when asked for a half, a quarter or an eighth."""
    first = min(shrink, _MOST_SHRINK)
    height, width = (-(-side // first) for side in simplejpeg.decode_jpeg_header(file)[:2])
    return shrink_pixels(simplejpeg.decode_jpeg(file, min_height=height, min_width=width), shrink // first)


def decode_together(files: Sequence[bytes], tile: tuple[int, int], shrink: int) -> np.ndarray | None:
    """What `decode_reduced` gives for each file, on a first axis. None if they must be taken one by one.

    One call frees Python's lock once, which is what lets many threads decode at the same time.
    """
    try:
        column = _as_column(files, tile, shrink)
        return (
            decode_reduced(column, shrink).reshape(len(files), tile[0] // shrink, -1, 3) if column else None
        )
    except ValueError, KeyError:
        return None


def _as_column(files: Sequence[bytes], tile: tuple[int, int], shrink: int) -> bytes | None:
    """One JPEG of the tiles, each below the last. A restart marker makes the decoder begin each afresh."""
    height, width, _, subsampling = simplejpeg.decode_jpeg_header(files[0])
    down, across = _UNITS[subsampling]
    units = (height // down) * (width // across)
    fits = (height, width) == tile and not (height % max(down, shrink) or width % across)
    # At full size libjpeg smooths 4:2:0 colour between rows, which would mix a tile with the next.
    if not fits or (subsampling, shrink) == ("420", 1) or height * len(files) > _MOST_ROWS or units >> 16:
        return None
    spans = _header_segments(files[0])
    size, scan = spans[_BASELINE_FRAME].start + 5, spans[_SCAN]
    head = files[0][: scan.stop]
    if not all(file.startswith(head) and file.endswith(END) for file in files):
        return None
    parts: list[bytes | memoryview] = [
        head[:size] + (height * len(files)).to_bytes(2) + head[size + 2 : scan.start],
        _RESTART_INTERVAL + units.to_bytes(2) + head[scan],
    ]
    for file, restart in zip(files, cycle(_RESTARTS)):
        parts += memoryview(file)[scan.stop : -2], restart
    return b"".join([*parts[:-1], END])


def _header_segments(file: bytes) -> dict[bytes, slice]:
    """Where each lies, by its marker."""
    spans, start = {}, 2
    while _SCAN not in spans and start < len(file):
        stop = start + 2 + int.from_bytes(file[start + 2 : start + 4])
        spans[file[start : start + 2]], start = slice(start, stop), stop
    return spans
