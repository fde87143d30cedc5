"""The shard files of a Zarr 3 image, chunk by chunk.

Zarr's own calls take pixels, so they cannot copy a scanner's tiles, and they hold a whole shard in memory.
A shard is its chunks, then an offset and a length for each, then the CRC-32C of those.
"""

import os
from collections import Counter
from contextlib import ExitStack
from pathlib import Path
from typing import BinaryIO

import google_crc32c
import numpy as np

_ABSENT = 2**64 - 1
_BUFFER_BYTES = 1 << 19


def _shard_path(array: Path, shard: tuple[int, int]) -> Path:
    return array / f"c.{shard[0]}.{shard[1]}.0"


class ShardWriter(ExitStack):
    """Appends encoded chunks, and closes each shard with its index on leaving the `with` block."""

    def __init__(self, array: Path, grid: tuple[int, int]) -> None:
        super().__init__()
        self.array, self.grid = array, grid
        self.shards: dict[tuple[int, int], tuple[BinaryIO, np.ndarray]] = {}
        # Asking the file where it is would be a system call for each chunk.
        self.written: Counter[tuple[int, int]] = Counter()

    def add(self, row: int, column: int, chunk: bytes) -> None:
        shard = (row // self.grid[0], column // self.grid[1])
        if shard not in self.shards:
            opened = self.enter_context(_shard_path(self.array, shard).open("wb", _BUFFER_BYTES))
            self.shards[shard] = (opened, np.full((*self.grid, 2), _ABSENT, "<u8"))
            self.callback(_write_index, *self.shards[shard])
        file, index = self.shards[shard]
        index[row % self.grid[0], column % self.grid[1]] = (self.written[shard], len(chunk))
        self.written[shard] += file.write(chunk)


def _write_index(file: BinaryIO, index: np.ndarray) -> None:
    file.write(index.tobytes() + google_crc32c.value(index.tobytes()).to_bytes(4, "little"))


class ShardReader(ExitStack):
    """Encoded chunks by position. Threads may share it."""

    def __init__(self, array: Path, grid: tuple[int, int], shards: list[tuple[int, int]]) -> None:
        super().__init__()
        self.grid = grid
        self.shards: dict[tuple[int, int], tuple[int, np.ndarray]] = {}
        for shard in shards:
            file = self.enter_context(_shard_path(array, shard).open("rb"))
            file.seek(-(grid[0] * grid[1] * 16 + 4), os.SEEK_END)
            tail = file.read()
            if google_crc32c.value(tail[:-4]) != int.from_bytes(tail[-4:], "little"):
                raise OSError(f"{file.name} is damaged. Delete this slide's store, and it is made again.")
            self.shards[shard] = (file.fileno(), np.frombuffer(tail[:-4], "<u8").reshape(*grid, 2))

    def get(self, row: int, column: int) -> bytes | None:
        shard = (row // self.grid[0], column // self.grid[1])
        if shard not in self.shards:
            return None
        descriptor, index = self.shards[shard]
        offset, length = index[row % self.grid[0], column % self.grid[1]].tolist()
        return None if offset == _ABSENT else os.pread(descriptor, length, offset)
