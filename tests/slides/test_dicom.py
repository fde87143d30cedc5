import os

import numpy as np
import openslide
import pytest
from dicom_files import write_dicom
from pydicom import dcmread, uid
from pydicom.encaps import encapsulate, encapsulate_extended, generate_frames
from slide_files import assert_shows_the_section, reduced, section, tiled, whole

from histosurv.errors import SlideError
from histosurv.slides.open import open_slide

PIXELS = section().pixels


def frames_of(dataset):
    return list(generate_frames(dataset.PixelData, number_of_frames=dataset.NumberOfFrames))


@pytest.mark.parametrize("layout", [{}, {"has_bot": False}, {"fragments_per_frame": 3}, "extended"])
def test_frames_are_found_however_they_are_listed(tmp_path, layout):
    path = write_dicom(tmp_path / "a.dcm", PIXELS, layout=None if layout == "extended" else layout)
    if layout == "extended":
        dataset = dcmread(path)
        parts = encapsulate_extended(frames_of(dataset))
        dataset.PixelData, dataset.ExtendedOffsetTable, dataset.ExtendedOffsetTableLengths = parts
        dataset.save_as(path)
    assert_shows_the_section(tiled(path))


@pytest.mark.parametrize("only", [None, list(range(47, -1, -1))])
def test_the_pixels_are_openslides(tmp_path, only):
    path = write_dicom(tmp_path / "a.dcm", PIXELS, only=only)
    with openslide.OpenSlide(path) as slide:
        theirs = np.asarray(slide.read_region((0, 0), 0, slide.dimensions))[..., :3]
    tissue = section().tumor | section().stroma
    assert (whole(tiled(path))[tissue] == theirs[tissue]).all()


def test_a_series_is_one_pyramid_and_other_series_are_left_out(tmp_path):
    write_dicom(tmp_path / "a.dcm", PIXELS)
    write_dicom(tmp_path / "other.dcm", section(800, 1000).pixels, SeriesInstanceUID="1.2.4")
    with open_slide(write_dicom(tmp_path / "b.dcm", reduced(PIXELS, 4), 2.0)) as slide:
        assert [level.shape for level in slide.levels] == [(720, 900), (180, 225)]
        assert slide.mpp == (0.5, 0.5)


def test_an_image_may_be_shared_out_over_files(tmp_path):
    dataset = dcmread(write_dicom(tmp_path / "a.dcm", PIXELS, ConcatenationUID="1.2.5"))
    frames = frames_of(dataset)
    for name, number, part in (("a.dcm", 2, frames[20:]), ("b.dcm", 1, frames[:20])):
        dataset.update({"InConcatenationNumber": number, "NumberOfFrames": len(part)})
        dataset.PixelData = encapsulate(part)
        dataset.save_as(tmp_path / name)
    assert_shows_the_section(tiled(tmp_path / "a.dcm"))
    (tmp_path / "a.dcm").unlink()
    with pytest.raises(SlideError, match="missing"):
        tiled(tmp_path / "b.dcm")


@pytest.mark.parametrize("share", [0.001, 0.5, 0.98])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"layout": {"has_bot": False}},
        {"syntax": uid.ExplicitVRLittleEndian, "photometric": "RGB", "encode": bytes},
    ],
)
def test_a_truncated_file_fails(tmp_path, options, share):
    path = write_dicom(tmp_path / "a.dcm", PIXELS, **options)
    os.truncate(path, int(path.stat().st_size * share))
    with pytest.raises(SlideError):
        tiled(path)


def test_an_unknown_codec_is_named(tmp_path):
    with pytest.raises(SlideError, match=r"RLE Lossless cannot be decoded.*bioformats2raw"):
        tiled(write_dicom(tmp_path / "a.dcm", PIXELS, syntax=uid.RLELossless))
