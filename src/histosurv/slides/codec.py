"""JPEG chunks for Zarr, so that any Zarr program can open a store. An entry point registers the codec."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import simplejpeg
from zarr.abc.codec import ArrayBytesCodec
from zarr.core.array_spec import ArraySpec
from zarr.core.buffer import Buffer, NDBuffer

_QUALITY = 90


def encode_chunk(pixels: np.ndarray, subsampling: str = "444") -> bytes:
    """Each row must be contiguous, but the chunk may be a window on a wider image."""
    return simplejpeg.encode_jpeg(pixels, _QUALITY, colorsubsampling=subsampling)


@dataclass(frozen=True)
class JpegCodec(ArrayBytesCodec):
    is_fixed_size = False

    @classmethod
    def from_dict(cls, data: dict[str, Any]) -> Self:
        return cls()

    def to_dict(self) -> dict[str, Any]:
        return {"name": "imagecodecs_jpeg", "configuration": {}}

    def compute_encoded_size(self, input_byte_length: int, chunk_spec: ArraySpec) -> int:
        raise NotImplementedError("A JPEG's size depends on its picture.")

    async def _decode_single(self, chunk_data: Buffer, chunk_spec: ArraySpec) -> NDBuffer:
        return chunk_spec.prototype.nd_buffer.from_numpy_array(simplejpeg.decode_jpeg(chunk_data.to_bytes()))

    async def _encode_single(self, chunk_data: NDBuffer, chunk_spec: ArraySpec) -> Buffer:
        pixels = np.ascontiguousarray(chunk_data.as_numpy_array())
        return chunk_spec.prototype.buffer.from_bytes(encode_chunk(pixels))
