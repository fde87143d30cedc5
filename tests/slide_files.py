"""Slides written in the ways that scanners write them."""

import struct
from functools import cache

import cv2
import imagecodecs
import numpy as np
import pytest
import tifffile
from PIL import Image

from histosurv.demo.drawing import draw_section
from histosurv.slides.store import Store
from histosurv.slides.tiling import tile_slide


@cache
def section(height=720, width=900, density=3000, seed=0):
    return draw_section((height, width), density, np.random.default_rng(seed))


def scale(mpp):
    return {"resolution": (1e4 / mpp, 1e4 / mpp), "resolutionunit": "CENTIMETER"}


def write_tiff(path, pixels, mpp=0.5, **options):
    options = {"tile": (256, 256), "compression": "jpeg"} | (scale(mpp) if mpp else {}) | options
    tifffile.imwrite(path, pixels, **options)
    return path


def reduced(pixels, factor):
    height, width = (side // factor for side in pixels.shape[:2])
    return cv2.resize(
        pixels[: height * factor, : width * factor], (width, height), interpolation=cv2.INTER_AREA
    )


def tiles(pixels, side):
    padded = np.pad(pixels, [(0, -pixels.shape[0] % side), (0, -pixels.shape[1] % side), (0, 0)], mode="edge")
    for top in range(0, len(padded), side):
        for left in range(0, padded.shape[1], side):
            yield np.ascontiguousarray(padded[top : top + side, left : left + side])


def split_aperio_jpeg(tile):
    """The shared tables, and a stream that is RGB without saying so."""
    data = imagecodecs.jpeg8_encode(
        tile, 92, colorspace="RGB", outcolorspace="RGB", subsampling="444", optimize=False
    )
    tables, stream, at = b"", b"", 2
    while True:
        marker, length = struct.unpack_from(">HH", data, at)
        segment, at = bytearray(data[at : at + 2 + length]), at + 2 + length
        if marker in (0xFFDB, 0xFFC4):
            tables += segment
        elif marker == 0xFFC0:
            segment[10::3] = b"\0\1\2"
            stream += segment
        elif marker == 0xFFDA:
            segment[5:11:2] = b"\0\1\2"
            return b"\xff\xd8" + tables + b"\xff\xd9", b"\xff\xd8" + stream + segment + data[at:]


def write_svs(path, pixels, mpp=0.5, kind="rgb-jpeg", side=240):
    if kind == "rgb-jpeg":
        parts = [split_aperio_jpeg(tile) for tile in tiles(pixels, side)]
        encoded = [bytes(stream) for _, stream in parts]
        options = {
            "compression": "jpeg",
            "jpegtables": bytes(parts[0][0]),
            "compressionargs": {"outcolorspace": "RGB"},
        }
    else:
        colors = pixels if kind == "rgb-j2k" else to_ycbcr(pixels)
        encoded = [
            imagecodecs.jpeg2k_encode(tile, codecformat="j2k", mct=False) for tile in tiles(colors, side)
        ]
        options = {"compression": 33005 if kind == "rgb-j2k" else 33003}
    description = f"Aperio Image Library v12.0.15\r\nQ=70|MPP = {mpp}|ScanScope ID = SS1"
    tifffile.imwrite(
        path,
        iter(encoded),
        shape=pixels.shape,
        dtype="uint8",
        tile=(side, side),
        photometric="rgb",
        description=description,
        metadata=None,
        **options,
    )
    return path


def write_scn(path, pixels, offset_px, mpp=0.5):
    """A Leica slide whose scanned area starts `offset_px` (x, y) from the corner of the glass."""
    height, width = pixels.shape[:2]
    nm = round(mpp * 1000)
    xml = (
        '<?xml version="1.0"?><scn xmlns="http://www.leica-microsystems.com/scn/2010/10/01">'
        f'<collection sizeX="{20_000 * nm}" sizeY="{20_000 * nm}"><image><creationDate>2020</creationDate>'
        f'<device model="SCN400" version="1"/><pixels sizeX="{width}" sizeY="{height}">'
        f'<dimension sizeX="{width}" sizeY="{height}" r="0" ifd="0"/></pixels>'
        f'<view sizeX="{width * nm}" sizeY="{height * nm}" '
        f'offsetX="{offset_px[0] * nm}" offsetY="{offset_px[1] * nm}"/>'
        "<scanSettings><objectiveSettings><objective>20</objective></objectiveSettings><illuminationSettings>"
        "<numericalAperture>0.4</numericalAperture><illuminationSource>brightfield</illuminationSource>"
        "</illuminationSettings></scanSettings></image></collection></scn>"
    )
    return write_tiff(path, pixels, mpp, description=xml, metadata=None)


def write_philips(path, pixels, mpp=0.5, **options):
    spacing = f"&quot;{mpp / 1000}&quot; &quot;{mpp / 1000}&quot;"
    xml = (
        '<?xml version="1.0" encoding="UTF-8" ?><DataObject ObjectType="DPUfsImport">'
        '<Attribute Name="PIM_DP_SCANNED_IMAGES"><Array><DataObject ObjectType="DPScannedImage">'
        '<Attribute Name="PIM_DP_IMAGE_TYPE">WSI</Attribute>'
        f'<Attribute Name="DICOM_PIXEL_SPACING">{spacing}</Attribute>'
        '<Attribute Name="PIIM_PIXEL_DATA_REPRESENTATION_SEQUENCE"><Array>'
        '<DataObject ObjectType="PixelDataRepresentation">'
        f'<Attribute Name="DICOM_PIXEL_SPACING">{spacing}</Attribute></DataObject></Array></Attribute>'
        "</DataObject></Array></Attribute></DataObject>"
    )
    return write_tiff(
        path, pixels, None, description=xml, software="Philips DP v1.0", metadata=None, **options
    )


def write_bif(path, pixels, mpp=0.5, left_overlap=None):
    """With `left_overlap`, its tiles are joined as the DP 200 scanner joins them."""
    xmp = f'<iScan Magnification="20" ScanRes="{mpp}"/>'.encode()
    label = {"description": "Label_Image", "extratags": [(700, "B", len(xmp), xmp, False)]}
    write_tiff(path, pixels[:64, :64], None, metadata=None, **label)
    joints = (
        '<EncodeInfo><SlideStitchInfo><ImageInfo AOIScanned="1" Width="256" Height="256" NumRows="3" '
        'NumCols="4" Pos-X="0" Pos-Y="0"><TileJointInfo Direction="LEFT" Tile1="1" Tile2="2" '
        f'OverlapX="{left_overlap}" OverlapY="0" Confidence="100"/></ImageInfo></SlideStitchInfo>'
        '<AoiOrigin><AOI0 OriginX="0" OriginY="0"/></AoiOrigin></EncodeInfo>'
    ).encode()
    tags = [] if left_overlap is None else [(700, "B", len(joints), joints, False)]
    level = "level=0 mag=20 quality=95"
    return write_tiff(path, pixels, None, metadata=None, description=level, append=True, extratags=tags)


def write_qptiff(path, pixels, mpp=0.5):
    options = {"software": "PerkinElmer-QPI", "metadata": None, "append": "force"}
    write_tiff(path, pixels, mpp, **options)
    write_tiff(path, reduced(pixels, 8), None, tile=None, **options)
    write_tiff(path, reduced(pixels, 2), None, subfiletype=1, **options)
    return write_tiff(path, np.zeros((200, 600, 3), np.uint8), None, tile=None, **options)


def write_trestle(path, pixels, mpp=0.5):
    """Each tile of 256 px repeats the last 16 of its neighbour."""
    rows, columns = (
        np.concatenate([at + np.arange(256) for at in range(0, side, 240)]) for side in pixels.shape[:2]
    )
    repeated = np.pad(pixels, [(0, 256), (0, 256), (0, 0)], mode="edge")[rows][:, columns]
    options = {"software": "MedScan v3.4", "description": "OverlapsXY=16 16", "metadata": None}
    return write_tiff(path, repeated, None, resolution=(mpp, mpp), **options)


def write_czi(path, pixels, mpp=0.5, compression=0, extra=b"C"):
    """A Zeiss slide of one subblock, laid out as OpenSlide documents it."""

    def segment(name, body):
        return struct.pack("<16s2q", name, len(body), len(body)) + body

    height, width = pixels.shape[:2]
    axes = [(b"X", width), (b"Y", height), (extra, 1), (b"S", 1), (b"M", 1)]
    entry = struct.pack("<2siqii6xi", b"DV", 3, 544, 0, compression, len(axes))
    entry += b"".join(struct.pack("<4siifi", name, 0, size, 0, size) for name, size in axes)
    sizes = struct.pack("<iiq", 0, 0, pixels.size)
    subblock = segment(b"ZISRAWSUBBLOCK", (sizes + entry).ljust(256, b"\0") + pixels[..., ::-1].tobytes())
    directory = segment(b"ZISRAWDIRECTORY", struct.pack("<i124x", 1) + entry)
    distances = "".join(f'<Distance Id="{axis}"><Value>{mpp / 1e6}</Value></Distance>' for axis in "XY")
    xml = (
        f"<ImageDocument><Metadata><Information><Image><SizeX>{width}</SizeX><SizeY>{height}</SizeY>"
        f"<SizeS>1</SizeS></Image></Information><Scaling><Items>{distances}</Items></Scaling>"
        "</Metadata></ImageDocument>"
    ).encode()
    metadata = segment(b"ZISRAWMETADATA", struct.pack("<ii248x", len(xml), 0) + xml)
    parts = [subblock, directory, metadata, segment(b"ZISRAWATTDIR", bytes(256))]
    starts = 544 + np.cumsum([len(part) for part in parts])
    header = struct.pack("<ii8x32siqqiq", 1, 0, b"1" * 32, 0, starts[0], starts[1], 0, starts[2])
    path.write_bytes(segment(b"ZISRAWFILE", header.ljust(512, b"\0")) + b"".join(parts))
    return path


def write_vms(path, pixels, mpp=0.5):
    """A Hamamatsu index beside JPEG files, whose restart markers make the tiles."""
    pixels = np.pad(pixels, [(0, -side % 128) for side in pixels.shape[:2]] + [(0, 0)], mode="edge")
    files = {"ImageFile": ("", 1), "MapFile": ("_map", 8), "MacroImage": ("_macro", 16)}
    lines = ["[Virtual Microscope Specimen]", "NoLayers=1", "NoJpegColumns=1", "NoJpegRows=1"]
    for key, (ending, factor) in files.items():
        image = Image.fromarray(reduced(pixels, factor))
        image.save(
            path.with_name(f"{path.stem}{ending}.jpg"), quality=95, subsampling=0, restart_marker_rows=1
        )
        lines.append(f"{key}={path.stem}{ending}.jpg")
    height, width = (round(side * mpp * 1000) for side in pixels.shape[:2])
    path.write_text("\r\n".join([*lines, f"PhysicalWidth={width}", f"PhysicalHeight={height}", ""]))
    return path


def write_mrxs(path, pixels, mpp=0.5, side=256):
    """A 3DHISTECH slide of one level, with no overlap between its images."""
    folder = path.with_suffix("")
    folder.mkdir()
    path.write_bytes(imagecodecs.jpeg8_encode(pixels[::8, ::8].copy()))
    images = [imagecodecs.jpeg8_encode(tile, 95) for tile in tiles(pixels, side)]
    (folder / "Data0000.dat").write_bytes(b"".join(images))
    starts = np.cumsum([0, *map(len, images)])
    entries = b"".join(
        struct.pack("<4i", number, starts[number], len(image), 0) for number, image in enumerate(images)
    )
    name = "0123456789abcdef0123456789abcdef"
    head = b"01.02" + name.encode()
    at = len(head) + 8
    (folder / "Index.dat").write_bytes(
        head + struct.pack("<7i", at, 0, at + 4, 0, at + 12, len(images), 0) + entries
    )
    (folder / "Slidedat.ini").write_text(
        f"[GENERAL]\nSLIDE_VERSION=01.03\nSLIDE_ID={name}\nIMAGENUMBER_X={-(-pixels.shape[1] // side)}\n"
        f"IMAGENUMBER_Y={-(-pixels.shape[0] // side)}\nOBJECTIVE_MAGNIFICATION=20\n"
        "CameraImageDivisionsPerSide=1\n"
        "[HIERARCHICAL]\nHIER_COUNT=1\nNONHIER_COUNT=1\nHIER_0_NAME=Slide zoom level\nHIER_0_COUNT=1\n"
        "HIER_0_VAL_0_SECTION=LEVEL_0\nNONHIER_0_NAME=Other\nNONHIER_0_COUNT=1\nNONHIER_0_VAL_0=Other\n"
        "INDEXFILE=Index.dat\n[DATAFILE]\nFILE_COUNT=1\nFILE_0=Data0000.dat\n"
        f"[LEVEL_0]\nOVERLAP_X=0\nOVERLAP_Y=0\nMICROMETER_PER_PIXEL_X={mpp}\nMICROMETER_PER_PIXEL_Y={mpp}\n"
        f"IMAGE_FORMAT=JPEG\nIMAGE_FILL_COLOR_BGR=16777215\nDIGITIZER_WIDTH={side}\nDIGITIZER_HEIGHT={side}\n"
        "IMAGE_CONCAT_FACTOR=0\n"
    )
    return path


def write_sparse_pyramid(path, shape, patches, mpp=0.5, side=256):
    """A slide of any size that is glass but for `patches`: {(top, left): pixels}, aligned to 64 pixels."""
    glass = imagecodecs.jpeg8_encode(np.full((side, side, 3), 243, np.uint8), 70)

    def level(factor):
        small = {(y // factor, x // factor): reduced(pixels, factor) for (y, x), pixels in patches.items()}
        for top in range(0, shape[0] // factor, side):
            near = {at: pixels for at, pixels in small.items() if -len(pixels) < at[0] - top < side}
            for left in range(0, shape[1] // factor, side):
                here = {at: pixels for at, pixels in near.items() if -pixels.shape[1] < at[1] - left < side}
                if not here:
                    yield glass
                    continue
                tile = np.full((side, side, 3), 243, np.uint8)
                for (y, x), pixels in here.items():
                    part = pixels[max(top - y, 0) : top - y + side, max(left - x, 0) : left - x + side]
                    tile[max(y - top, 0) :, max(x - left, 0) :][: part.shape[0], : part.shape[1]] = part
                yield imagecodecs.jpeg8_encode(tile, 80)

    with tifffile.TiffWriter(path, bigtiff=True) as file:
        for factor in (1, 4, 16, 64):
            file.write(
                level(factor),
                shape=(shape[0] // factor, shape[1] // factor, 3),
                dtype="uint8",
                tile=(side, side),
                compression="jpeg",
                subfiletype=int(factor > 1),
                metadata=None,
                **scale(mpp * factor),
            )
    return path


def damage_tile(path, index, page=0):
    with tifffile.TiffFile(path) as file:
        offset, size = file.pages[page].dataoffsets[index], file.pages[page].databytecounts[index]
    with path.open("r+b") as file:
        file.seek(offset + size // 2)
        file.write(b"\xff\xd9" * (size // 8))


def empty_tiles(path, indexes, page=0):
    with tifffile.TiffFile(path, mode="r+") as file:
        tag = file.pages[page].tags["TileByteCounts"]
        tag.overwrite([0 if index in indexes else size for index, size in enumerate(tag.value)])


def to_ycbcr(pixels):
    return cv2.cvtColor(pixels, cv2.COLOR_RGB2YCrCb)[..., [0, 2, 1]]


def tiled(path, mpp=None, threads=1):
    folder = path.parent / f"store-of-{path.name}"
    folder.mkdir()
    tile_slide(path, mpp, folder, threads)
    return Store(folder)


def whole(store):
    with store:
        return store.read(slice(0, store.shape[0]), slice(0, store.shape[1]))


def assert_shows_the_section(store):
    truth = section()
    tissue = truth.tumor | truth.stroma
    error = whole(store)[:720, :900].astype(float) - truth.pixels
    assert store.mpp == pytest.approx(0.5)
    assert np.abs(error[tissue].mean(axis=0)).max() < 1
    # A shift of one pixel would make this about 9.
    assert np.abs(error[tissue]).mean() < 3.5
    assert store.tissue.sum() * 16**2 == pytest.approx(tissue.sum(), rel=0.06)
