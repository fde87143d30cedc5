"""Tiles decoded together give the pixels and the verdicts that they give one by one."""

import imagecodecs
import numpy as np
import pytest
import simplejpeg
from slide_files import damage_tile, section, tiled, tiles, write_svs, write_tiff

from histosurv.slides.jpegs import decode_reduced, decode_together
from histosurv.slides.open import open_slide
from histosurv.slides.store import Mark


def encoded(subsampling="420", **options):
    return [
        imagecodecs.jpeg8_encode(tile, 80, subsampling=subsampling, **{"optimize": False} | options)
        for tile in tiles(section().pixels[200:344, 200:392], 48)
    ]


@pytest.mark.parametrize("shrink", [1, 2, 4, 8, 16])
@pytest.mark.parametrize("subsampling", ["444", "422", "420"])
def test_the_pixels_are_the_same(subsampling, shrink):
    files = encoded(subsampling)
    together = decode_together(files, (48, 48), shrink)
    if (subsampling, shrink) == ("420", 1):
        assert together is None
    else:
        assert np.array_equal(together, [decode_reduced(file, shrink) for file in files])


def test_tiles_that_cannot_share_a_header_are_left_alone():
    files = encoded()
    other_quality = simplejpeg.encode_jpeg(decode_reduced(files[0], 1), 30, colorsubsampling="420")
    for odd in (encoded(optimize=True), encoded("440"), [*files, other_quality], [b"junk", *files]):
        assert decode_together(odd, (48, 48), 2) is None
    assert decode_together(files, (48, 96), 2) is None


@pytest.mark.parametrize("seed", range(4))
def test_damage_that_shows_in_one_tile_shows_among_many(seed):
    rng, sound = np.random.default_rng(seed), encoded()
    for _ in range(100):
        files, place = list(sound), rng.integers(len(sound))
        start = rng.integers(len(files[place]))
        files[place] = files[place][:start] + rng.bytes(rng.integers(4)) + files[place][start + 2 :]
        if (together := decode_together(files, (48, 48), 2)) is not None:
            assert np.array_equal(together, [decode_reduced(file, 2) for file in files])


def test_the_neighbours_of_a_corrupt_tile_are_still_copied(tmp_path):
    path = write_tiff(tmp_path / "a.tif", section().pixels, tile=(128, 128))
    damage_tile(path, 2 * 8 + 3)
    with tiled(path) as store, open_slide(path) as slide:
        assert store.marked(Mark.UNREADABLE).sum() == 8 * 8
        assert [store.chunks.get(2, column) for column in (2, 4)] == slide.levels[0].jpegs(2, range(2, 5))[
            ::2
        ]


def test_the_store_is_the_same_on_any_number_of_threads(tmp_path):
    pixels = section().pixels.repeat(2, axis=0).repeat(2, axis=1)
    stores = [tiled(write_svs(tmp_path / f"{count}.svs", pixels, 0.25), threads=count) for count in (1, 5)]
    one, many = (
        {
            file.relative_to(store.folder): file.read_bytes()
            for file in store.folder.rglob("*")
            if file.is_file()
        }
        for store in stores
    )
    assert one == many
