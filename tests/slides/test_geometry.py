import subprocess
import sys

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from slide_files import section, write_sparse_pyramid

from histosurv.slides.scale import cell_pixels, store_reduction
from histosurv.slides.scenes import join_scenes
from histosurv.slides.shards import ShardReader, ShardWriter
from histosurv.slides.slide import Level, Slide, shrink_pixels
from histosurv.slides.store import Store
from histosurv.slides.view import View


class InMemory(Level):
    def __init__(self, pixels, tile):
        self.pixels, self.tile, self.shape, self.downsample = pixels, tile, pixels.shape[:2], 1

    def decode(self, row, column, shrink):
        height, width = self.tile
        return shrink_pixels(self.pixels[row * height :, column * width :][:height, :width], shrink)


@given(
    shape=st.tuples(st.integers(1, 400), st.integers(1, 400)),
    tile=st.tuples(st.sampled_from([1, 7, 16, 48, 240]), st.sampled_from([16, 48, 240, 400])),
    reduction=st.sampled_from([1, 2, 4, 16]),
    unit=st.sampled_from([1, 16, 48]),
)
def test_blocks_cover_a_view_once_with_the_means_of_its_pixels(shape, tile, reduction, unit):
    pixels = np.random.default_rng(0).integers(0, 256, (*shape, 3), dtype=np.uint8)
    view = View(Slide([InMemory(pixels, tile)], None, ""), reduction)
    canvas, covered = np.zeros((*view.shape, 3)), np.zeros(view.shape, int)
    for box in view.blocks((unit, unit)):
        canvas[box] = view.read(box).pixels
        covered[box] += 1
        assert box[0].start % unit == box[1].start % unit == 0
    assert (covered == 1).all()
    rows, columns = (side // reduction for side in shape)
    means = (
        pixels[: rows * reduction, : columns * reduction]
        .reshape(rows, reduction, columns, reduction, 3)
        .mean((1, 3))
    )
    assert np.allclose(canvas[:rows, :columns], means, atol=1.01)


@given(
    shapes=st.lists(st.tuples(st.integers(8, 300), st.integers(8, 300)), min_size=2, max_size=4),
    reduction=st.sampled_from([4, 8]),
)
def test_a_canvas_shows_each_scene_whole_and_once(shapes, reduction):
    scenes = [np.full((*shape, 3), 10 * number, np.uint8) for number, shape in enumerate(shapes)]
    view = View(join_scenes([Slide([InMemory(each, (48, 48))], None, "") for each in scenes]), reduction)
    counts = sum(np.bincount(view.read(box).pixels[..., 0].ravel(), minlength=256) for box in view.blocks())
    assert counts[:255:10][: len(shapes)].tolist() == [
        np.ceil(np.divide(one, reduction)).prod() for one in shapes
    ]


@given(st.floats(0.05, 2.2))
def test_stores_and_maps_land_near_their_scales(mpp):
    store_mpp = mpp * store_reduction(mpp)
    assert 0.353 < store_mpp <= max(mpp, 0.708)
    assert 5.65 < store_mpp * cell_pixels(store_mpp) < 11.32


@given(
    chunks=st.dictionaries(
        st.tuples(st.integers(0, 6), st.integers(0, 6)), st.binary(min_size=1, max_size=40)
    )
)
def test_shards_give_back_what_they_were_given(tmp_path_factory, chunks):
    folder = tmp_path_factory.mktemp("shards")
    with ShardWriter(folder, (2, 3)) as writer:
        for position, data in chunks.items():
            writer.add(*position, data)
    with ShardReader(folder, (2, 3), list(writer.shards)) as reader:
        assert {at: reader.get(*at) for at in np.ndindex(8, 8) if reader.get(*at)} == chunks


def test_a_20_gigapixel_slide_is_tiled_in_bounded_memory(tmp_path):
    pixels = section(768, 896).pixels
    corners = [(640, 1280), (98_560, 198_400)]
    write_sparse_pyramid(tmp_path / "a.tif", (100_000, 200_000), dict.fromkeys(corners, pixels), side=1024)
    code = (
        "import pathlib, re; from histosurv.slides.tiling import tile_slide;"
        "tile_slide(pathlib.Path('a.tif'), None, pathlib.Path(), 2);"
        "print(re.search(r'VmHWM:\\s*(\\d+)', pathlib.Path('/proc/self/status').read_text())[1])"
    )
    peak_kb = int(
        subprocess.run([sys.executable, "-c", code], cwd=tmp_path, capture_output=True, check=True).stdout
    )
    assert peak_kb < 1_300_000
    with Store(tmp_path) as store:
        for top, left in corners:
            found = store.read(slice(top, top + 768), slice(left, left + 896))
            assert np.abs(found.astype(int) - pixels).mean() < 4
        assert len(store.facts.shards) == 2
