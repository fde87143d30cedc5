"""Every scene of a file is measured once, in its sharpest plane. Labels and overviews are not."""

import cv2
import numpy as np
import pytest
import tifffile
from dicom_files import write_dicom
from projects import make_project, run_to_tables, set_row, slide_table, write_outline
from slide_files import (
    assert_shows_the_section,
    damage_tile,
    reduced,
    scale,
    section,
    tiled,
    whole,
    write_tiff,
)

from histosurv.arrays.overview import read_overview
from histosurv.errors import SlideError
from histosurv.slides.store import Mark

JPEG = {"tile": (128, 128), "compression": "jpeg"}
FIRST = section().pixels


def area(*sections):
    return pytest.approx(sum((one.tumor | one.stroma).sum() for one in sections) * 0.5**2, rel=0.08)


def measured(store):
    return store.tissue.sum() * store.facts.cell_um**2


def photo(height=300, width=400):
    """Paper with stain-coloured writing, which would be taken for tissue."""
    pixels = np.full((height, width, 3), (205, 200, 190), np.uint8)
    pixels[height // 4 : -height // 4, width // 4 : -width // 4] = (150, 20, 150)
    return pixels


def write_ome(path, images, levels=1):
    with tifffile.TiffWriter(path, ome=True) as file:
        for name, pixels, mpp in images:
            sizes = {"PhysicalSizeX": mpp, "PhysicalSizeY": mpp} if mpp else {}
            file.write(pixels, subifds=levels or None, metadata={"Name": name} | sizes, **JPEG)
            for level in range(levels):
                file.write(reduced(pixels, 2 << level), subfiletype=1, **JPEG)
    return path


def write_pages(path, pages):
    with tifffile.TiffWriter(path) as file:
        for pixels, options in pages:
            file.write(pixels, metadata=None, **JPEG | options)
    return path


@pytest.mark.parametrize("container", ["ome", "flat ome", "pages", "pyramids", "dicom"])
@pytest.mark.parametrize("shape", [(720, 900), (360, 450), (700, 400)])
def test_every_scene_is_measured(tmp_path, container, shape):
    second = section(*shape, seed=1)
    scenes = [FIRST, second.pixels]
    if container == "dicom":
        for number, pixels in enumerate(scenes):
            path = write_dicom(tmp_path / f"{number}.dcm", pixels, corner=(5 * number, 0, 0))
            write_dicom(tmp_path / f"{number}-2.dcm", reduced(pixels, 2), 1.0, corner=(5 * number, 0, 0))
    elif container.endswith("ome"):
        images = [(f"ScanRegion{number}", pixels, 0.5) for number, pixels in enumerate(scenes)]
        path = write_ome(tmp_path / "a.ome.tif", images, levels=int(container == "ome"))
    else:
        pages = [(pixels, scale(0.5)) for pixels in scenes]
        if container == "pyramids":
            pages += [(reduced(pixels, 2), {"subfiletype": 1}) for pixels in scenes]
        path = write_pages(tmp_path / "a.tif", pages)
    store = tiled(path)
    assert store.facts.scenes == 2
    assert measured(store) == area(section(), second)
    for left, drawn in ((0, section()), (5120, second)):
        tissue = drawn.tumor | drawn.stroma
        found = whole(store)[: len(tissue), left : left + tissue.shape[1]]
        assert np.abs(found.astype(int) - drawn.pixels)[tissue].mean() < 3.5


@pytest.mark.parametrize("mpp", [0.25, 0.4, 1.0])
def test_scenes_of_other_scales_keep_their_true_size(tmp_path, mpp):
    second = section(600, 400, seed=1)
    resized = cv2.resize(second.pixels, None, fx=0.5 / mpp, fy=0.5 / mpp, interpolation=cv2.INTER_AREA)
    store = tiled(write_ome(tmp_path / "a.ome.tif", [("a", FIRST, 0.5), ("b", resized, mpp)]))
    assert measured(store) == area(section(), second)


def test_many_scenes_do_not_touch(tmp_path):
    small = section(320, 320, seed=1)
    images = [("", np.pad(FIRST, [(0, 5400), (0, 0), (0, 0)], mode="edge"), 0.5)] + [
        ("", small.pixels, 0.5)
    ] * 3
    store = tiled(write_ome(tmp_path / "a.ome.tif", images, levels=0))
    assert cv2.connectedComponents(store.tissue.view(np.uint8))[0] == 1 + 4


def test_a_corrupt_tile_is_marked_in_its_own_scene(tmp_path):
    path = write_ome(tmp_path / "a.ome.tif", [("a", FIRST, 0.5), ("b", FIRST, 0.5)], levels=0)
    damage_tile(path, 2 * 8 + 3, page=1)
    marked = np.argwhere(tiled(path).marked(Mark.UNREADABLE)) * 16
    assert (len(marked), *marked.min(axis=0)) == (64, 256, 5120 + 384)


@pytest.mark.parametrize(
    "extras",
    [
        [("label", photo(1000, 1000), 2.74), ("overview", photo(800, 4800), 2.74)],
        [("a.vsi - Label", photo(), 0.5), ("macro image", photo(720, 900), None)],
        [("Image1", photo(1200, 1200), 1.7), ("Image2", photo(), None)],
        [("a.svs #2", reduced(FIRST, 2), None), ("a.svs #3", reduced(FIRST, 3), 0.5)],
        [("focus", FIRST[..., 0], 0.5)],
    ],
)
def test_photos_and_flattened_levels_are_no_scenes(tmp_path, extras):
    store = tiled(write_ome(tmp_path / "a.ome.tif", [*extras, ("label_study_20x", FIRST, 0.5)], levels=0))
    assert store.facts.scenes == 1
    assert_shows_the_section(store)


def test_unmarked_levels_and_photos_of_a_plain_tiff_are_no_scenes(tmp_path):
    pages = [
        (FIRST, scale(0.5)),
        (reduced(FIRST, 2), scale(0.5)),
        (reduced(FIRST, 7), {"tile": None}),
        (photo(), {"tile": None, "resolution": (72, 72)}),
        (photo(300, 500), {"description": "Macro"} | scale(0.5)),
    ]
    store = tiled(write_pages(tmp_path / "a.tif", pages))
    assert store.facts.scenes == 1
    assert_shows_the_section(store)


def test_a_scene_without_a_scale_is_neither_guessed_nor_dropped(tmp_path):
    second = section(700, 400, seed=1)
    with pytest.raises(SlideError, match="not all say their scale"):
        tiled(write_ome(tmp_path / "a.ome.tif", [("a", FIRST, 0.5), ("b", second.pixels, None)]))
    unscaled = write_ome(tmp_path / "b.ome.tif", [("a", FIRST, None), ("b", second.pixels, None)])
    assert measured(tiled(unscaled, mpp=0.5)) == area(section(), second)


def test_scenes_are_measured_together_but_take_no_annotations(tmp_path):
    make_project(tmp_path, "ab")
    write_outline(tmp_path / "b.geojson", 50, 50, 300, 300)
    one = section(448, 512, 1500).pixels
    for name in "bc":
        write_ome(tmp_path / f"{name}.ome.tif", [("first", one, 0.5), ("second", one, 0.5)])
        set_row(tmp_path, name, path=f"{name}.ome.tif", patient_id=name)
    set_row(tmp_path, "b", annotations="b.geojson")
    run_to_tables(tmp_path)
    table = slide_table(tmp_path)
    assert "2 scenes, and annotations cannot be placed" in table.loc["b", "reason"]
    for column in ("tissue_mm2", "lymphocytes"):
        assert table.loc["c", column] == pytest.approx(2 * table.loc["a", column], rel=0.1)


def test_cores_are_not_looked_for_among_scenes(tmp_path):
    with pytest.raises(SlideError, match="2 scenes, and a core map cannot be placed"):
        read_overview(write_ome(tmp_path / "a.ome.tif", [("a", FIRST, 0.5), ("b", FIRST, 0.5)]))


def write_svs_stack(path, planes, thumbnail=True, every_level=True):
    aperio = {"description": "Aperio Image Library v12.0.0\r\nQ=90|MPP = 0.5"}
    pages = []
    for number, plane in enumerate(planes):
        pages.append((plane, aperio))
        if number == 0 and thumbnail:
            pages.append((reduced(plane, 8), aperio | {"tile": None}))
        if number == 0 or every_level:
            pages.append((reduced(plane, 4), aperio))
    return write_pages(path, pages)


def write_ome_stack(path, planes, axes):
    stack = np.stack(planes).transpose(["ZYXS".index(axis) for axis in axes.replace("C", "S")])
    metadata = {"axes": axes, "PhysicalSizeX": 0.5, "PhysicalSizeY": 0.5}
    photometric = "minisblack" if "C" in axes else "rgb"
    return write_tiff(path, stack, None, metadata=metadata, photometric=photometric, compression="zlib")


def write_ndpi_stack(path, planes):
    tags = [(271, "s", 0, "Hamamatsu"), (65420, "I", 1, 1), (65421, "f", 1, 20.0)]
    options = {"tile": None, "rowsperstrip": 720, "extratags": tags} | scale(0.5)
    return write_pages(path, [(plane, options) for plane in planes])


def write_dicom_files(path, planes):
    for depth, plane in enumerate(planes):
        write_dicom(path.with_stem(str(depth)), plane, corner=(0, 0, depth))
    write_dicom(path.with_stem("label"), photo(1000, 1000), kind="LABEL")
    return path.with_stem("label")


STACKS = {
    "a.svs": write_svs_stack,
    "no-thumbnail.svs": lambda path, planes: write_svs_stack(path, planes, thumbnail=False),
    "one-reduced-plane.svs": lambda path, planes: write_svs_stack(path, planes, every_level=False),
    "interleaved.ome.tif": lambda path, planes: write_ome_stack(path, planes, "ZYXS"),
    "planar.ome.tif": lambda path, planes: write_ome_stack(path, planes, "ZSYX"),
    "channels.ome.tif": lambda path, planes: write_ome_stack(path, planes, "CZYX"),
    "pages.tif": lambda path, planes: write_pages(path, [(plane, scale(0.5)) for plane in planes]),
    "depth.tif": lambda path, planes: write_tiff(
        path, np.stack(planes), tile=(1, 128, 128), volumetric=True, compression="zlib", metadata=None
    ),
    "a.ndpi.tif": write_ndpi_stack,
    "full.dcm": write_dicom,
    "sparse.dcm": lambda path, planes: write_dicom(
        path, planes, only=np.random.default_rng(0).permutation(144)
    ),
    "files.dcm": write_dicom_files,
}


@pytest.mark.parametrize("sharpest", [0, 2])
@pytest.mark.parametrize("name", STACKS)
def test_the_sharpest_focal_plane_is_read(tmp_path, name, sharpest):
    planes = [cv2.GaussianBlur(FIRST, None, sigma) for sigma in (1, 5)]
    planes.insert(sharpest, FIRST)
    store = tiled(STACKS[name](tmp_path / name, planes))
    assert store.facts.scenes == 1
    assert_shows_the_section(store)
