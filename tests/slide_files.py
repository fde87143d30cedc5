"""Slides written in the ways that scanners write them."""

import struct
from functools import cache

import cv2
import imagecodecs
import numpy as np
import tifffile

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
        colors = pixels if kind == "rgb-j2k" else cv2.cvtColor(pixels, cv2.COLOR_RGB2YCrCb)[..., [0, 2, 1]]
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


def write_philips(path, pixels, mpp=0.5):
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
    return write_tiff(path, pixels, None, description=xml, software="Philips DP v1.0", metadata=None)


def write_bif(path, pixels, mpp=0.5):
    xmp = f'<iScan Magnification="20" ScanRes="{mpp}"/>'.encode()
    label = {"description": "Label_Image", "extratags": [(700, "B", len(xmp), xmp, False)]}
    write_tiff(path, pixels[:64, :64], None, metadata=None, **label)
    return write_tiff(path, pixels, None, metadata=None, description="level=0 mag=20 quality=95", append=True)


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


def tiled(path, mpp=None, threads=1):
    folder = path.parent / f"store-of-{path.name}"
    folder.mkdir()
    tile_slide(path, mpp, folder, threads)
    return Store(folder)


def whole(store):
    with store:
        return store.read(slice(0, store.shape[0]), slice(0, store.shape[1]))
