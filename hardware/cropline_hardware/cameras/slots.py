"""Pictures in a file in memory, which two processes share so that neither has to send them."""

import itertools
import math
import mmap
import os
import weakref

import numpy as np
from numpy.typing import NDArray

SLOT_BYTES = 1 << 30  # The file is sparse, so a slot takes only its picture's size.


class Slots:
    def __init__(self, file: int) -> None:
        self._file = file
        self._maps: dict[tuple[int, int], mmap.mmap] = {}
        self._free: list[int] = []
        self._unused = itertools.count()

    def take(self) -> int:
        return self._free.pop() if self._free else next(self._unused)

    def put(self, slot: int, bgr: NDArray[np.uint8]) -> None:
        self._pixels(slot, bgr.size).reshape(bgr.shape)[:] = bgr

    def lend(self, slot: int, shape: tuple[int, ...]) -> NDArray[np.uint8]:
        """The slot is free again once the picture, and every view of it, is gone."""
        pixels = self._pixels(slot, math.prod(shape))
        weakref.finalize(pixels, self._free.append, slot)
        return pixels.reshape(shape)

    def _pixels(self, slot: int, size: int) -> NDArray[np.uint8]:
        if (slot, size) not in self._maps:
            os.posix_fallocate(self._file, slot * SLOT_BYTES, size)
            self._maps[slot, size] = mmap.mmap(self._file, size, offset=slot * SLOT_BYTES)
        return np.frombuffer(self._maps[slot, size], np.uint8)
