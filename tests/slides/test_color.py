"""Colours come out right whatever the tags say, and a slide whose glass does not is refused."""

import cv2
import imagecodecs
import numpy as np
import pytest
import tifffile
from dicom_files import write_dicom
from PIL import Image
from pydicom import uid
from slide_files import assert_shows_the_section, section, tiled, tiles, to_ycbcr, whole, write_tiff

from histosurv.errors import SlideError
from histosurv.slides.color import is_ycbcr

JFIF = b"\xff\xe0\x00\x10JFIF\x00\x01\x01\x00\x00\x01\x00\x01\x00\x00"
ADOBE = b"\xff\xee\x00\x0eAdobe\x00\x64\x00\x00\x00\x00"
MARKERS = {"none": b"", "jfif": JFIF, "adobe-rgb": ADOBE + b"\0", "adobe-ycbcr": ADOBE + b"\1"}


def jpeg(tile, space, marker):
    """The components go in as they are, and only `marker` says what they are."""
    components = tile if space == "rgb" else np.ascontiguousarray(to_ycbcr(tile))
    sampling = "420" if space == "ycbcr-420" else "444"
    data = imagecodecs.jpeg8_encode(
        components, 95, colorspace="YCbCr", outcolorspace="YCbCr", subsampling=sampling
    )
    return data.replace(JFIF, MARKERS[marker], 1)


def jpeg2000(tile, space, container="j2k"):
    components = np.ascontiguousarray(to_ycbcr(tile)) if space.startswith("ycbcr") else tile
    options = {"subsampling": "422", "colorspace": "SYCC"} if space == "ycbcr-422" else {}
    return imagecodecs.jpeg2k_encode(components, codecformat=container, mct=space.endswith("mct"), **options)


def write_encoded(path, encoded, compression, photometric, shape=(720, 900, 3)):
    write_tiff(path, iter(encoded), shape=shape, dtype="uint8", compression="zlib", photometric="rgb")
    with tifffile.TiffFile(path, mode="r+") as file:
        file.pages[0].tags["Compression"].overwrite(compression)
        file.pages[0].tags["PhotometricInterpretation"].overwrite({"rgb": 2, "ycbcr": 6}[photometric])
    return path


@pytest.mark.parametrize("tag", ["rgb", "ycbcr"])
@pytest.mark.parametrize("marker", MARKERS)
@pytest.mark.parametrize("space", ["rgb", "ycbcr-444", "ycbcr-420"])
def test_jpeg_under_any_tag_and_marker(tmp_path, space, marker, tag):
    encoded = [jpeg(tile, space, marker) for tile in tiles(section().pixels, 256)]
    assert_shows_the_section(tiled(write_encoded(tmp_path / "a.tif", encoded, 7, tag)))


def test_a_filler_tile_keeps_its_own_color_space(tmp_path):
    encoded = [jpeg(tile, "rgb", "none") for tile in tiles(section().pixels, 256)]
    encoded[3] = jpeg(list(tiles(section().pixels, 256))[3], "ycbcr-420", "jfif")
    assert_shows_the_section(tiled(write_encoded(tmp_path / "a.tif", encoded, 7, "rgb")))


@pytest.mark.parametrize(
    ("space", "compression", "tag", "container"),
    [
        ("rgb", 33003, "rgb", "j2k"),
        ("rgb", 33003, "rgb", "jp2"),
        ("rgb", 34712, "ycbcr", "j2k"),
        ("rgb-mct", 33003, "rgb", "j2k"),
        ("rgb-mct", 33004, "ycbcr", "jp2"),
        ("ycbcr", 33005, "rgb", "j2k"),
        ("ycbcr", 34712, "ycbcr", "j2k"),
        ("ycbcr-mct", 33003, "rgb", "j2k"),
        ("ycbcr-422", 33005, "rgb", "j2k"),
        ("ycbcr-422", 33003, "rgb", "jp2"),
    ],
)
def test_jpeg_2000_under_any_tag(tmp_path, space, compression, tag, container):
    encoded = [jpeg2000(tile, space, container) for tile in tiles(section().pixels, 256)]
    assert_shows_the_section(tiled(write_encoded(tmp_path / "a.tif", encoded, compression, tag)))


@pytest.mark.parametrize(
    ("syntax", "photometric", "encode"),
    [
        (uid.JPEG2000, "YBR_ICT", lambda tile: jpeg2000(tile, "ycbcr")),
        (uid.JPEG2000, "YBR_ICT", lambda tile: jpeg2000(tile, "ycbcr-422")),
        (uid.JPEG2000, "RGB", lambda tile: jpeg2000(tile, "ycbcr")),
        (uid.JPEG2000Lossless, "YBR_RCT", lambda tile: jpeg2000(tile, "rgb-mct")),
        (uid.JPEG2000Lossless, "YBR_FULL", lambda tile: jpeg2000(tile, "rgb")),
        (uid.JPEGBaseline8Bit, "RGB", lambda tile: jpeg(tile, "ycbcr-420", "jfif")),
        (uid.JPEGBaseline8Bit, "YBR_FULL_422", lambda tile: jpeg(tile, "rgb", "none")),
        (uid.JPEGLSLossless, "RGB", imagecodecs.jpegls_encode),
        (uid.ExplicitVRLittleEndian, "YBR_FULL", lambda tile: to_ycbcr(tile).tobytes()),
        (uid.ImplicitVRLittleEndian, "RGB", np.ndarray.tobytes),
    ],
)
def test_dicom_under_any_photometric_interpretation(tmp_path, syntax, photometric, encode):
    path = write_dicom(tmp_path / "a.dcm", section().pixels, 0.5, encode, syntax, photometric)
    assert_shows_the_section(tiled(path))


def test_lossless_ycbcr_is_converted(tmp_path):
    options = {"compression": "zlib", "photometric": "ycbcr", "subsampling": (1, 1)}
    assert_shows_the_section(tiled(write_tiff(tmp_path / "a.tif", to_ycbcr(section().pixels), **options)))


@pytest.mark.parametrize("color", [(0, 0, 200), (200, 0, 0), (20, 20, 20)])
def test_a_dark_picture_is_taken_as_its_tags_say(color):
    pixels = (np.random.default_rng(0).random((64, 64, 1)) ** 3 * color).astype(np.uint8)
    assert not is_ycbcr(pixels.reshape(-1, 3), False)
    assert is_ycbcr(to_ycbcr(pixels).reshape(-1, 3), True)


MISREAD = {
    "salmon": to_ycbcr,
    "magenta": lambda pixels: cv2.cvtColor(pixels[..., [0, 2, 1]], cv2.COLOR_YCrCb2RGB),
    "green": lambda pixels: (pixels * (0.6, 1, 0.6)).astype(np.uint8),
}


@pytest.mark.parametrize("name", ["a.tif", "a.png"])
@pytest.mark.parametrize("cast", MISREAD)
def test_glass_far_from_neutral_fails_any_slide(tmp_path, cast, name):
    pixels = np.ascontiguousarray(MISREAD[cast](section().pixels))
    if name == "a.png":
        Image.fromarray(pixels).save(tmp_path / name)
    else:
        write_tiff(tmp_path / name, pixels)
    with pytest.raises(SlideError, match="far from neutral: the colour decoding"):
        tiled(tmp_path / name, mpp=0.5)


@pytest.mark.parametrize("kind", ["yellowish", "bluish", "dim", "all tissue", "ink"])
def test_sound_slides_pass(tmp_path, kind):
    pixels = section().pixels.copy()
    if kind == "all tissue":
        pixels = np.tile(pixels[240:480, 300:600], (3, 3, 1))
    elif kind == "ink":
        pixels[:, :300] = (70, 110, 220)
    else:
        cast = {"yellowish": (1, 0.96, 0.8), "bluish": (0.88, 0.93, 1), "dim": (0.75, 0.75, 0.75)}[kind]
        pixels = (pixels * cast).astype(np.uint8)
    store = tiled(write_tiff(tmp_path / "a.tif", pixels, compressionargs={"outcolorspace": "RGB"}))
    assert store.tissue[20:25, 25:30].all()
    assert np.abs(whole(store).astype(int) - pixels)[320:400, 400:480].mean() < 3.5
