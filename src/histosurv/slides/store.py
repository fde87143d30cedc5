"""A slide's store: the tissue's pixels, what each map cell holds, and a preview. See docs/results.md."""

import json
from contextlib import ExitStack
from enum import IntFlag
from functools import cached_property
from itertools import product
from pathlib import Path
from typing import Literal, Self

import numpy as np
import simplejpeg
import zarr

from histosurv.settings import Section
from histosurv.slides.jpegs import decode_reduced
from histosurv.slides.scale import wants_finer
from histosurv.slides.shards import ShardReader, ShardWriter
from histosurv.slides.slide import WHITE
from histosurv.slides.view import paste

GROUP = "slide.zarr"
FINE = "fine"
PREVIEW = "preview.jpg"
_SHARD_PX = 32768


class Mark(IntFlag):
    """The bits of the store's `marks` map."""

    TISSUE = 1
    INK = 2
    BLUR = 4
    FOLD = 8
    UNREADABLE = 16


class Facts(Section):
    """The group's attributes."""

    format: Literal[1] = 1
    slide_mpp: float
    reduction: int
    """Level-0 pixels for each of the store's."""
    origin: tuple[int, int]
    """The store's top left corner in level 0: x and y."""
    cell_px: int
    preview_px: float
    """The store's pixels for each of the preview's."""
    shards: list[tuple[int, int]]
    scenes: int = 1
    scanner: str
    color_profile: Literal["none", "ignored"]
    color: tuple[float, float, float] | None
    stain_problem: str | None

    @property
    def mpp(self) -> float:
        return self.slide_mpp * self.reduction

    @property
    def cell_um(self) -> float:
        return self.mpp * self.cell_px


def create_image(folder: Path, shape: tuple[int, int], chunk: tuple[int, int]) -> ShardWriter:
    from imagecodecs.zarr import Jpeg

    down, across = (min(-(-side // step), _SHARD_PX // step) for side, step in zip(shape, chunk, strict=True))
    zarr.create_group(folder / GROUP).create_array(
        "image",
        shape=(*shape, 3),
        dtype="uint8",
        chunks=(*chunk, 3),
        shards=(down * chunk[0], across * chunk[1], 3),
        serializer=Jpeg(),
        compressors=None,
        fill_value=WHITE,
        chunk_key_encoding={"name": "default", "separator": "."},
        dimension_names=("y", "x", "rgb"),
    )
    return ShardWriter(folder / GROUP / "image", (down, across))


def finish_store(folder: Path, facts: Facts, marks: np.ndarray, preview: np.ndarray) -> None:
    group = zarr.open_group(folder / GROUP, mode="r+")
    group.attrs.update(facts.model_dump(mode="json"))
    group.create_array(
        "marks",
        data=marks,
        config={"write_empty_chunks": True},
        chunks=marks.shape,
        chunk_key_encoding={"name": "default", "separator": "."},
    )
    (folder / PREVIEW).write_bytes(simplejpeg.encode_jpeg(preview, 80, colorsubsampling="420"))


class Store(ExitStack):
    """A store for reading. `read` needs the `with` block; the rest does not."""

    def __init__(self, folder: Path) -> None:
        super().__init__()
        self.folder = folder
        self.group = zarr.open_group(folder / GROUP, mode="r")
        self.facts = Facts.model_validate(self.group.attrs.asdict())
        self.mpp, self.cell_px = self.facts.mpp, self.facts.cell_px

    def __enter__(self) -> Self:
        # Zarr would want the JPEG codec registered, which no reader of ours calls.
        image = self.folder / GROUP / "image"
        layout = json.loads((image / "zarr.json").read_bytes())
        shard, chunk = (
            part["configuration"]["chunk_shape"] for part in (layout["chunk_grid"], layout["codecs"][0])
        )
        self.shape, self.chunk = (layout["shape"][0], layout["shape"][1]), (chunk[0], chunk[1])
        grid = (shard[0] // chunk[0], shard[1] // chunk[1])
        self.chunks = self.enter_context(ShardReader(image, grid, self.facts.shards))
        return self

    @cached_property
    def marks(self) -> np.ndarray:
        return np.asarray(zarr.open_array(self.folder / GROUP / "marks", mode="r")[:])

    def marked(self, mark: Mark) -> np.ndarray:
        return (self.marks & np.uint8(mark)) > 0

    @cached_property
    def tissue(self) -> np.ndarray:
        return self.marked(Mark.TISSUE)

    def preview(self) -> np.ndarray:
        return simplejpeg.decode_jpeg((self.folder / PREVIEW).read_bytes())

    def read(self, rows: slice, columns: slice, shrink: int = 1) -> np.ndarray:
        """Smaller by `shrink`, at most 8, which spares libjpeg much work. It must divide the starts."""
        (top, bottom), (left, right) = (
            (one.start // shrink, -(-one.stop // shrink)) for one in (rows, columns)
        )
        pixels = np.full((bottom - top, right - left, 3), WHITE, np.uint8)
        height, width = (side // shrink for side in self.chunk)
        for row, column in product(
            range(top // height, -(-bottom // height)), range(left // width, -(-right // width))
        ):
            if data := self.chunks.get(row, column):
                paste(pixels, self._decode(data, shrink), row * height - top, column * width - left)
        return pixels

    def _decode(self, data: bytes, shrink: int) -> np.ndarray:
        try:
            return decode_reduced(data, shrink)
        except ValueError as error:
            raise OSError(f"{self.folder} is damaged. Delete it, and it is made again.") from error


def store_for(folder: Path, mpp: float | None) -> Store:
    """The one of a slide's stores that suits a model of this scale. Both have the same map grid."""
    return Store(folder / FINE if mpp and wants_finer(mpp) and (folder / FINE).is_dir() else folder)
