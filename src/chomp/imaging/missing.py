"""Stand in for the pixels that a frame lacks, without making an edge where they begin.

A missing pixel takes its usual level, plus the change that the pixels around it show.
"""

import numpy as np
from scipy import ndimage

from chomp.compiled import lean_kernel

_BLOCK = 8  # the change is read from the blocks of pixels within about twice this distance
_WHOLE_FRAME = 1.0  # the weight, in pixels, of the whole frame's change, which serves deep in a gap


def filled(frames: np.ndarray, level: np.ndarray) -> np.ndarray:
    """Return float32 frames with nothing missing. ``level`` is their usual picture."""
    if not np.isnan(frames.min()):
        return frames
    changes = changes_from(frames, level)
    return np.add(changes, level, out=changes)


def changes_from(frames: np.ndarray, level: np.ndarray) -> np.ndarray:
    """Return ``filled(frames, level) - level``."""
    changes = np.subtract(frames, level, order="C")
    n_rows, n_columns = level.shape
    blocks = np.empty((2, -(-n_rows // _BLOCK), -(-n_columns // _BLOCK)), np.float32)
    for change in changes:
        if np.isnan(change.min()):
            _add_blocks(change, blocks, np.empty((2, n_columns), np.float32))
            overall = blocks[0].sum() / max(blocks[1].sum(), 1)
            _fill(change, blocks, float(overall))
    return changes


def from_nearest(image: np.ndarray) -> np.ndarray:
    """Let each NaN pixel of an image take the value of the nearest other one."""
    if not (missing := np.isnan(image)).any():
        return image
    return image[tuple(ndimage.distance_transform_edt(missing, return_indices=True)[1])]


@lean_kernel
def _add_blocks(change: np.ndarray, blocks: np.ndarray, line: np.ndarray) -> None:
    """Set ``blocks`` to the sum of each block's values that are not NaN, and their number."""
    n_rows, n_columns = change.shape
    for block_row in range(blocks.shape[1]):
        for column in range(n_columns):
            line[0, column] = line[1, column] = 0
        for row in range(block_row * _BLOCK, min(n_rows, (block_row + 1) * _BLOCK)):
            for column in range(n_columns):
                value = change[row, column]
                line[0, column] += value if value == value else np.float32(0)
                line[1, column] += np.float32(value == value)
        for block in range(blocks.shape[2]):
            total = count = np.float32(0)
            for column in range(block * _BLOCK, min(n_columns, (block + 1) * _BLOCK)):
                total, count = total + line[0, column], count + line[1, column]
            blocks[0, block_row, block], blocks[1, block_row, block] = total, count


@lean_kernel
def _fill(change: np.ndarray, blocks: np.ndarray, overall: float) -> None:
    """Replace the NaN in each block by the mean of that block and the eight around it."""
    n_rows, n_columns = change.shape
    for i in range(blocks.shape[1]):
        rows = range(i * _BLOCK, min(n_rows, (i + 1) * _BLOCK))
        for j in range(blocks.shape[2]):
            columns = range(j * _BLOCK, min(n_columns, (j + 1) * _BLOCK))
            if blocks[1, i, j] == len(rows) * len(columns):
                continue
            total, count = _WHOLE_FRAME * overall, _WHOLE_FRAME
            for near_i in range(max(i - 1, 0), min(i + 2, blocks.shape[1])):
                for near_j in range(max(j - 1, 0), min(j + 2, blocks.shape[2])):
                    total += blocks[0, near_i, near_j]
                    count += blocks[1, near_i, near_j]
            for row in rows:
                for column in columns:
                    if np.isnan(change[row, column]):
                        change[row, column] = total / count
