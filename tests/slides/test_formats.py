"""One picture gives one store, however the file holds it."""

import json
import struct

import cv2
import numpy as np
import openslide
import pytest
import tifffile
import zarr
from dicom_files import write_dicom
from PIL import Image, ImageCms
from slide_files import (
    assert_shows_the_section,
    reduced,
    scale,
    section,
    tiled,
    whole,
    write_bif,
    write_czi,
    write_mrxs,
    write_philips,
    write_qptiff,
    write_scn,
    write_svs,
    write_tiff,
    write_trestle,
    write_vms,
)

from histosurv.cohort_sheet.discover import discover
from histosurv.errors import SlideError
from histosurv.slides.files import slide_files
from histosurv.slides.open import open_slide
from histosurv.slides.store import Store
from histosurv.slides.tiff_level import TiffLevel
from histosurv.slides.view import View


def write_pyramid(path, pixels, mpp=0.5, factors=(2, 4), subifds=False, **options):
    options = {"tile": (256, 256), "compression": "jpeg"} | options
    with tifffile.TiffWriter(path) as file:
        file.write(pixels, subifds=len(factors) if subifds else None, **scale(mpp), **options)
        for factor in factors:
            file.write(reduced(pixels, factor), subfiletype=1, **options)
    return path


def write_ome(path, pixels, axes):
    metadata = {"axes": axes, "PhysicalSizeX": 500, "PhysicalSizeXUnit": "nm", "PhysicalSizeY": 0.5}
    planes = pixels if axes == "YXS" else pixels.transpose(2, 0, 1)
    photometric = "minisblack" if axes == "CYX" else "rgb"
    return write_tiff(
        path, planes, None, ome=True, metadata=metadata, photometric=photometric, compression="zlib"
    )


def write_past_4_gb(path, pixels):
    write_tiff(path, pixels, bigtiff=True)
    data = path.read_bytes()
    with tifffile.TiffFile(path) as file:
        where, offsets = file.pages[0].tags["TileOffsets"].valueoffset, file.pages[0].dataoffsets
    with path.open("r+b") as file:
        file.seek(where)
        file.write(struct.pack(f"<{len(offsets)}Q", *(offset + 2**32 for offset in offsets)))
        file.seek(offsets[0])
        file.write(bytes(len(data) - offsets[0]))
        file.seek(2**32)
        file.write(data)
    return path


def doubled(pixels):
    return pixels.repeat(2, axis=0).repeat(2, axis=1)


WRITERS = {
    "rgb-jpeg-shared-tables.svs": write_svs,
    "rgb-j2k.svs": lambda path, pixels: write_svs(path, pixels, kind="rgb-j2k"),
    "ycbcr-j2k.svs": lambda path, pixels: write_svs(path, pixels, kind="ycbcr-j2k"),
    "ycbcr-420.tif": write_tiff,
    "ycbcr-444.tif": lambda path, pixels: write_tiff(path, pixels, subsampling=(1, 1)),
    "lzw.tif": lambda path, pixels: write_tiff(path, pixels, compression="lzw", predictor=True),
    "deflate.tif": lambda path, pixels: write_tiff(path, pixels, compression="zlib", tile=(64, 96)),
    "strips.tif": lambda path, pixels: write_tiff(
        path, pixels, compression="zlib", tile=None, rowsperstrip=7
    ),
    "jpeg-strips.tif": lambda path, pixels: write_tiff(path, pixels, tile=None, rowsperstrip=16),
    "raw.tif": lambda path, pixels: write_tiff(path, pixels, compression=None, tile=None),
    "pyramid.tif": write_pyramid,
    "subifds.tif": lambda path, pixels: write_pyramid(path, pixels, subifds=True),
    "past-4-gb.tif": write_past_4_gb,
    "interleaved.ome.tif": lambda path, pixels: write_ome(path, pixels, "YXS"),
    "planar.ome.tif": lambda path, pixels: write_ome(path, pixels, "SYX"),
    "channels.ome.tif": lambda path, pixels: write_ome(path, pixels, "CYX"),
    "40x.svs": lambda path, pixels: write_svs(path, doubled(pixels), 0.25),
    "40x-with-a-20x-level.tif": lambda path, pixels: write_pyramid(path, doubled(pixels), 0.25),
    "40x-4x-steps.tif": lambda path, pixels: write_pyramid(path, doubled(pixels), 0.25, (4, 16)),
    "40x-odd-strips.tif": lambda path, pixels: write_tiff(
        path, doubled(pixels), 0.25, compression="zlib", tile=None, rowsperstrip=5
    ),
    "leica.scn": lambda path, pixels: write_scn(path, pixels, (3000, 5000)),
    "philips.tiff": write_philips,
    "ventana.bif": write_bif,
    "mirax.mrxs": write_mrxs,
    "dp200-without-overlap.bif": lambda path, pixels: write_bif(path, pixels, left_overlap=0),
    "akoya.qptiff": write_qptiff,
    "zeiss.czi": write_czi,
    "hamamatsu.vms": write_vms,
    "trestle.tif": write_trestle,
    "dicom.dcm": write_dicom,
    "dicom-without-a-suffix": write_dicom,
}


@pytest.mark.parametrize("name", WRITERS)
def test_every_kind_of_file_gives_the_same_pixels(tmp_path, name):
    path = WRITERS[name](tmp_path / name, section().pixels)
    assert discover(tmp_path)["path"].tolist() == [str(path)]
    assert_shows_the_section(tiled(path, threads=2))


def test_the_files_of_a_vms_slide_count_as_part_of_it(tmp_path):
    path = write_vms(tmp_path / "a.vms", section().pixels)
    assert [file.name for file in slide_files(path)] == ["a.vms", "a.jpg", "a_macro.jpg", "a_map.jpg"]


def write_unknown_compression(path, pixels):
    with tifffile.TiffFile(write_tiff(path, pixels, compression="zlib"), mode="r+") as file:
        file.pages[0].tags["Compression"].overwrite(34661)
    return path


@pytest.mark.parametrize(
    ("name", "write", "cause"),
    [
        ("a.bif", lambda path, pixels: write_bif(path, pixels, left_overlap=16), "Ventana.*DP 200"),
        ("a.czi", lambda path, pixels: write_czi(path, pixels, compression=4), "Zeiss.*JPEG XR"),
        ("a.czi", lambda path, pixels: write_czi(path, pixels, extra=b"H"), "Zeiss.*dimension"),
        ("a.vsi", write_tiff, "Olympus VSI"),
        ("a.tif", write_unknown_compression, "compression.*JBIG"),
    ],
)
def test_a_sound_file_that_cannot_be_read_says_why_and_how_to_convert(tmp_path, name, write, cause):
    path = write(tmp_path / name, section().pixels)
    assert len(discover(tmp_path)) == 1
    with pytest.raises(SlideError, match=f"{cause}.*bioformats2raw") as raised:
        tiled(path)
    assert "again" not in str(raised.value)


def test_a_converted_file_stands_for_its_unreadable_original(tmp_path):
    for name in ("a.vsi", "a.ome.tif", "b.vsi"):
        (tmp_path / name).touch()
    assert discover(tmp_path)["path"].tolist() == [str(tmp_path / "a.ome.tif"), str(tmp_path / "b.vsi")]


@pytest.mark.parametrize("name", ["field.png", "field.JPG"])
def test_a_field_takes_its_scale_from_the_sheet(tmp_path, name):
    Image.fromarray(section().pixels).save(tmp_path / name, quality=95, dpi=(72, 72))
    assert_shows_the_section(tiled(tmp_path / name, mpp=0.5))


def test_fitting_jpeg_tiles_are_copied_without_loss(tmp_path):
    path = write_svs(tmp_path / "a.svs", section().pixels)
    with openslide.OpenSlide(path) as slide:
        theirs = np.asarray(slide.read_region((0, 0), 0, slide.dimensions))[..., :3]
    tissue = section().tumor | section().stroma
    assert (whole(tiled(path))[tissue] == theirs[tissue]).all()


def test_zarr_itself_reads_a_store(tmp_path):
    store = tiled(write_svs(tmp_path / "a.svs", section().pixels))
    assert (zarr.open_group(store.folder / "slide.zarr", mode="r")["image"][:] == whole(store)).all()


def test_a_store_of_version_0_2_opens(tmp_path):
    store = tiled(write_svs(tmp_path / "a.svs", section().pixels))
    layout = store.folder / "slide.zarr/image/zarr.json"
    image = json.loads(layout.read_text())
    image["codecs"][0]["configuration"]["codecs"] = [{"name": "imagecodecs_jpeg", "configuration": {}}]
    layout.write_text(json.dumps(image))
    del zarr.open_group(store.folder / "slide.zarr", mode="r+").attrs["scenes"]
    assert Store(store.folder).facts == store.facts
    assert_shows_the_section(Store(store.folder))
    assert (zarr.open_array(layout.parent, mode="r")[:] == whole(store)).all()


def test_a_color_profile_is_recorded_and_changes_no_pixel(tmp_path):
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes() + bytes(13_000_000)
    with_profile = tiled(write_tiff(tmp_path / "a.tif", section().pixels, iccprofile=profile))
    without = tiled(write_tiff(tmp_path / "b.tif", section().pixels))
    assert (with_profile.facts.color_profile, without.facts.color_profile) == ("ignored", "none")
    assert (whole(with_profile) == whole(without)).all()
    assert (with_profile.preview() == without.preview()).all()


def test_label_and_macro_photos_reach_no_output(tmp_path):
    label = np.zeros((900, 1200, 3), np.uint8)
    label[..., 1] = 255
    path = write_svs(tmp_path / "a.svs", section().pixels)
    for text in ("\r\n90x72 thumbnail", "\r\nlabel 1200x900", "\r\nmacro 1200x900"):
        pixels = label[:72, :90] if "thumb" in text else label
        description = f"Aperio Image Library v12.0.15{text}"
        tifffile.imwrite(path, pixels, append="force", subfiletype=1, description=description, metadata=None)
    store = tiled(path)
    assert_shows_the_section(store)
    assert not cv2.inRange(store.preview(), (0, 200, 0), (60, 255, 60)).any()


@pytest.mark.realdata
@pytest.mark.parametrize(
    ("name", "corner"),
    [
        ("cmu-1-small-region.svs", (900, 800)),
        ("tcga-cr-7395-01a-01-ts1.svs", (1500, 2000)),
        ("1065626.svs", None),
        ("test3-TRITC 2 (560).ndpi", (2000, 1500)),
        ("sm_image.dcm", (0, 0)),
    ],
)
def test_real_files_give_openslides_pixels(public, name, corner):
    path = public / "data" / "slides" / name
    with openslide.OpenSlide(path) as theirs, open_slide(path) as ours:
        if corner is None:
            overview = np.asarray(theirs.read_region((0, 0), 1, theirs.level_dimensions[1]).convert("L"))
            corner = [
                4 * int(at) for at in np.unravel_index(cv2.blur(overview, (64, 64)).argmin(), overview.shape)
            ]
        height, width = (min(600, side - at) for side, at in zip(ours.levels[0].shape, corner, strict=True))
        expected = np.asarray(theirs.read_region(corner[::-1], 0, (width, height)))[..., :3]
        box = (slice(corner[0], corner[0] + height), slice(corner[1], corner[1] + width))
        assert np.abs(View(ours, 1).read(box).pixels.astype(int) - expected).mean() < 1
        stated = theirs.properties.get("openslide.mpp-x")
        assert (ours.mpp and ours.mpp[0]) == (stated and pytest.approx(float(stated)))


def test_a_small_jpeg_2000_slide_is_decoded_once(tmp_path, monkeypatch):
    decoded, decode = [], TiffLevel.decode

    def counted(level, row, column, shrink):
        decoded.append((row, column))
        return decode(level, row, column, shrink)

    monkeypatch.setattr(TiffLevel, "decode", counted)
    assert tiled(write_svs(tmp_path / "a.svs", section().pixels, kind="rgb-j2k")).tissue.any()
    assert sorted(decoded) == list(np.ndindex(3, 4))
