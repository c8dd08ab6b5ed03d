"""RVL, the run-length and variable-length code that `compressedDepth` offers beside PNG."""

from __future__ import annotations

import struct

import numpy as np

from mirror_seg_core.errors import MirrorSegError
from mirror_seg_core.frame import check_size

_LONGEST_NUMBER = 9
"""Nibbles: enough for a run as long as the largest frame."""
_CORRUPT = "The RVL depth payload is corrupt or cut off; check the link, or publish PNG."


def _numbers(payload: np.ndarray) -> np.ndarray:
    """A nibble holds 3 bits, lowest first; its top bit says that more follow."""
    octets = payload[: len(payload) // 4 * 4].reshape(-1, 4)[:, ::-1].ravel()
    nibbles = np.column_stack([octets >> 4, octets & 15]).ravel()
    ends = np.flatnonzero(nibbles < 8)
    lengths = np.diff(ends, prepend=-1)
    if not len(ends) or lengths.max() > _LONGEST_NUMBER:
        raise MirrorSegError(_CORRUPT)
    numbers = nibbles[ends].astype(np.int32)
    longer = np.flatnonzero(lengths > 1)
    for back in range(1, int(lengths.max())):
        longer = longer[lengths[longer] > back]
        numbers[longer] = numbers[longer] << 3 | nibbles[ends[longer] - back] & 7
    return numbers


def decode_rvl(payload: np.ndarray) -> np.ndarray:
    """uint16 (rows, columns) from the bytes that follow `compressedDepth`'s header."""
    if len(payload) < 8:
        raise MirrorSegError(_CORRUPT)
    columns, rows = struct.unpack_from("<II", payload.data)
    check_size(columns, rows)
    size = columns * rows
    # No pixel takes more than four bytes, so what lies beyond is never read.
    numbers = _numbers(payload[8 : 16 + 4 * size])

    starts, filled, position, view = [], 0, 0, numbers.data
    while filled < size and position + 1 < len(view):
        starts.append(position)
        run = view[position] + view[position + 1]
        if not run:
            break
        filled += run
        position += 2 + view[position + 1]
    if filled != size or position > len(view):
        raise MirrorSegError(_CORRUPT)

    counts = np.add.outer(starts, (0, 1)).ravel()
    measured = np.repeat(np.tile([False, True], len(starts)), numbers[counts])
    zigzag = np.delete(numbers[:position], counts)
    depth = np.zeros(size, np.uint16)
    depth[measured] = np.cumsum(zigzag >> 1 ^ -(zigzag & 1)).astype(np.uint16)
    return depth.reshape(rows, columns)
