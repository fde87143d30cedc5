"""DICOM whole-slide images, as scanners and converters write them."""

import imagecodecs
import numpy as np
from pydicom import Dataset, uid
from pydicom.dataset import FileMetaDataset
from pydicom.encaps import encapsulate
from slide_files import tiles

SIDE = 128


def item(**values):
    dataset = Dataset()
    dataset.update(values)
    return dataset


def write_dicom(
    path,
    pixels,
    mpp=0.5,
    encode=lambda tile: imagecodecs.jpeg8_encode(tile, 95),
    syntax=uid.JPEGBaseline8Bit,
    photometric="YBR_FULL_422",
    kind="VOLUME",
    corner=(0, 0, 0),
    only=None,
    layout=None,
    **tags,
):
    """`pixels` may be a list of focal planes. `only` lists the frames of a sparse image, in their order."""
    planes = pixels if isinstance(pixels, list) else [pixels]
    height, width = planes[0].shape[:2]
    frames = [bytes(encode(tile)) for plane in planes for tile in tiles(plane, SIDE)]
    axes = [f"{axis}OffsetInSlideCoordinateSystem" for axis in "XYZ"]
    dataset = item(
        SOPClassUID=uid.VLWholeSlideMicroscopyImageStorage,
        SOPInstanceUID=uid.generate_uid(entropy_srcs=[path.name]),
        SeriesInstanceUID="1.2.3",
        ImageType=["ORIGINAL", "PRIMARY", kind, "NONE"],
        DimensionOrganizationType="TILED_FULL",
        TotalPixelMatrixRows=height,
        TotalPixelMatrixColumns=width,
        TotalPixelMatrixFocalPlanes=len(planes),
        TotalPixelMatrixOriginSequence=[item(**dict(zip(axes, corner, strict=True)))],
        SharedFunctionalGroupsSequence=[item(PixelMeasuresSequence=[item(PixelSpacing=[mpp / 1000] * 2)])],
        Rows=SIDE,
        Columns=SIDE,
        SamplesPerPixel=3,
        PhotometricInterpretation=photometric,
        PlanarConfiguration=0,
        BitsAllocated=8,
        BitsStored=8,
        HighBit=7,
        PixelRepresentation=0,
    )
    if only is not None:
        grid = (len(planes), -(-height // SIDE), -(-width // SIDE))
        places = [
            item(
                RowPositionInTotalImagePixelMatrix=int(row * SIDE + 1),
                ColumnPositionInTotalImagePixelMatrix=int(column * SIDE + 1),
                ZOffsetInSlideCoordinateSystem=int(plane + row * (len(planes) - 1)),
            )
            for plane, row, column in zip(*np.unravel_index(only, grid), strict=True)
        ]
        frames = [frames[index] for index in only]
        dataset.DimensionOrganizationType = "TILED_SPARSE"
        dataset.PerFrameFunctionalGroupsSequence = [item(PlanePositionSlideSequence=[one]) for one in places]
    dataset.NumberOfFrames = len(frames)
    dataset.PixelData = encapsulate(frames, **layout or {}) if syntax.is_compressed else b"".join(frames)
    dataset.update(tags)
    dataset.file_meta = FileMetaDataset()
    dataset.file_meta.TransferSyntaxUID = syntax
    dataset.save_as(path, enforce_file_format=True)
    return path
