"""Slides that cannot be used say why; parts that cannot be used are never tissue."""

import errno
import os

import cv2
import imagecodecs
import numpy as np
import pytest
import tifffile
from PIL import Image
from slide_files import damage_tile, reduced, scale, section, tiled, tiles, whole, write_tiff

from histosurv.errors import SlideError
from histosurv.slides.store import Mark


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "does not say its scale.*`mpp` column"),
        ({"resolution": (72, 72), "resolutionunit": "INCH"}, "352.8 µm"),
        ({"resolution": (10, 10), "resolutionunit": "CENTIMETER"}, "1000 µm"),
        ({"resolution": (20_000, 30_000), "resolutionunit": "CENTIMETER"}, "not square: 0.5 by 0.3333"),
    ],
)
def test_a_missing_or_absurd_scale_is_refused_until_the_sheet_gives_one(tmp_path, options, message):
    with pytest.raises(SlideError, match=message):
        tiled(write_tiff(tmp_path / "a.tif", section().pixels, None, **options))
    assert tiled(write_tiff(tmp_path / "b.tif", section().pixels, None, **options), mpp=0.46).mpp == 0.46


@pytest.mark.parametrize("suffix", [".svs", ".png", ".dcm", ".mrxs", ".ndpi"])
@pytest.mark.parametrize(
    ("content", "message"), [(b"", "empty"), (b"patient,age\n1,2\n", "cannot be read as a slide")]
)
def test_files_that_are_no_slides(tmp_path, suffix, content, message):
    (tmp_path / f"a{suffix}").write_bytes(content)
    with pytest.raises(SlideError, match=message):
        tiled(tmp_path / f"a{suffix}", mpp=0.5)


@pytest.mark.parametrize("share", [0.0001, 0.002, 0.5, 0.99])
def test_a_truncated_file_fails(tmp_path, share):
    path = write_tiff(tmp_path / "a.tif", section().pixels)
    os.truncate(path, int(path.stat().st_size * share))
    with pytest.raises(SlideError):
        tiled(path)


@pytest.mark.parametrize(
    "pixels", [np.zeros((300, 300), "u1"), np.zeros((300, 300, 3), "u2"), np.zeros((5, 300, 300), "u1")]
)
def test_only_8_bit_color_is_accepted(tmp_path, pixels):
    with pytest.raises(SlideError, match="not one 8-bit RGB picture"):
        tiled(write_tiff(tmp_path / "a.tif", pixels, compression="zlib"))


def test_a_slide_past_the_size_limit_is_refused_from_its_header(tmp_path):
    empty = iter([b""] * 50**2)
    write_tiff(tmp_path / "a.tif", empty, 0.5, shape=(204_800, 204_800, 3), dtype="uint8", tile=(4096, 4096))
    with pytest.raises(SlideError, match="past the limit of 6,000 mm²"):
        tiled(tmp_path / "a.tif")


def test_one_corrupt_tile_is_masked_and_several_fail_the_slide(tmp_path):
    path = write_tiff(tmp_path / "a.tif", section().pixels, tile=(128, 128))
    damage_tile(path, 2 * 8 + 3)
    store = tiled(path)
    expected = np.zeros_like(store.tissue)
    expected[16:24, 24:32] = True
    assert (store.marked(Mark.UNREADABLE) == expected).all()
    assert not store.tissue[expected].any()
    assert (whole(store)[256:384, 384:512] > 250).all()

    damage_tile(path, 3 * 8 + 3)
    with pytest.raises(SlideError, match="cannot be decoded, more than 5%"):
        tiled(path.rename(tmp_path / "b.tif"))


def test_a_corrupt_tile_of_a_coarse_level_loses_no_tissue(tmp_path):
    fine = section().pixels.repeat(2, axis=0).repeat(2, axis=1)
    with tifffile.TiffWriter(tmp_path / "a.tif") as file:
        file.write(fine, tile=(256, 256), compression="jpeg", **scale(0.25))
        file.write(reduced(fine, 2), tile=(256, 256), compression="jpeg", subfiletype=1)
    damage_tile(tmp_path / "a.tif", 5, page=1)
    store = tiled(tmp_path / "a.tif")
    assert not store.marked(Mark.UNREADABLE).any()
    assert np.abs(whole(store).astype(int) - section().pixels)[256:512, 256:512].mean() < 4


@pytest.mark.parametrize("kind", ["absent", "transparent", "black"])
def test_unscanned_areas_are_glass(tmp_path, kind):
    pixels = section().pixels.copy()
    path = tmp_path / ("a.png" if kind == "transparent" else "a.tif")
    pixels[:, :256] = 0
    if kind == "absent":
        encoded = (imagecodecs.jpeg8_encode(tile) if tile.any() else b"" for tile in tiles(pixels, 256))
        write_tiff(path, encoded, shape=pixels.shape, dtype="uint8")
    elif kind == "black":
        write_tiff(path, pixels)
    else:
        Image.fromarray(cv2.merge([pixels, pixels.any(axis=2).astype("u1") * 255])).save(path)
    store = tiled(path, mpp=0.5)
    assert not store.tissue[:, :16].any()
    assert store.tissue.sum() * 16**2 == pytest.approx(
        (section().tumor | section().stroma)[:, 256:].sum(), rel=0.08
    )


def test_a_failing_disk_is_no_verdict_on_the_slide(tmp_path, monkeypatch):
    def failing(*_):
        raise OSError(errno.EIO, "Input/output error")

    path = write_tiff(tmp_path / "a.tif", section().pixels)
    monkeypatch.setattr(os, "pread", failing)
    with pytest.raises(OSError, match="Input/output error"):
        tiled(path)


@pytest.mark.realdata
def test_real_slides_that_get_no_score(public, tmp_path):
    for name in ("test3-TRITC 2 (560).ndpi", "1065626.svs", "tcga-cr-7395-01a-01-ts1.svs"):
        (tmp_path / name).symlink_to(public / "data" / "slides" / name)
    with pytest.raises(SlideError, match="fluorescence"):
        tiled(tmp_path / "test3-TRITC 2 (560).ndpi")
    with pytest.raises(SlideError, match="`mpp` column"):
        tiled(tmp_path / "tcga-cr-7395-01a-01-ts1.svs")
    immunostained = tiled(tmp_path / "1065626.svs", threads=2)
    assert "DAB" in immunostained.facts.stain_problem
    assert immunostained.facts.color_profile == "ignored"
