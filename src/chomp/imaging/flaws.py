"""Find the frames to leave out, and the steps in gain, from the brightness of bands of rows.

Both show as abrupt jumps. Calcium rises abruptly too, but it never falls so: a jump that is
undone just as abruptly is an artefact, and so is one that shifts the floor of every band for good.
"""

import numpy as np
from scipy import ndimage

from chomp.imaging.motion import Registration
from chomp.results import counted

_N_BANDS, _N_BLOCKS = 16, 8  # bands of rows, each the median of its blocks of columns
_MAD_TO_STD = 1.4826
_MIN_JUMP = 8.0  # in standard deviations of the band's change from frame to frame
_ABRUPT = 0.8  # the share of a jump that its return must make up in one frame
_MAX_FLASH_FRAMES = 20
_TREND_FRAMES = 5  # a jump is measured against the median change over this many frames
_FLOOR_FRAMES, _FLOOR_PERCENTILE = 300, 20
_MIN_STEP_BANDS = 0.75  # the share of the bands that a step in gain must show in
_LISTED = 8


def block_brightness(frames: np.ndarray) -> np.ndarray:
    """Return the means of blocks of pixels, ``(n_frames, n_bands, n_blocks)``."""
    bands, blocks = map(_averaging, frames.shape[1:], (_N_BANDS, _N_BLOCKS))
    return bands @ frames @ blocks.T


def find_flaws(brightness: np.ndarray, blank: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return for each frame whether it is outlying, and whether the gain steps there.

    ``brightness`` is from `block_brightness`, and ``blank`` marks frames with no picture at all.
    """
    outlying, gain_steps = blank.copy(), np.zeros_like(blank)
    if np.count_nonzero(~blank) <= 2 * _TREND_FRAMES:
        return np.zeros_like(blank), gain_steps
    outlying[~blank] = _flashes(_bands(brightness[~blank]))
    gain_steps[~outlying] = _steps(_bands(brightness[~outlying]))
    return outlying, gain_steps


def typical_frames(brightness: np.ndarray) -> np.ndarray:
    """Say which frames of a sample are fit for a reference: at least half of them."""
    bands = _bands(brightness)
    away = bands - np.median(bands, axis=1, keepdims=True)
    furthest = np.max(np.abs(away) / _spread(away), axis=0)
    return furthest <= max(_MIN_JUMP, np.median(furthest))


def describe_flaws(motion: Registration, frame_numbers: np.ndarray) -> list[str]:
    """Say which frames, by their numbers in the recording, are outlying or step in gain."""
    said = []
    if len(outlying := frame_numbers[motion.outlying]):
        said.append(
            f"Left out {counted(len(outlying), 'outlying frame')}, flooded with light, dark or "
            f"empty: {_listed(outlying)}."
        )
    if len(steps := frame_numbers[motion.gain_steps]):
        said.append(
            f"The whole picture steps in brightness at frame {_listed(steps)}. "
            "Baselines start afresh there."
        )
    return said


def _averaging(size: int, n_parts: int) -> np.ndarray:
    n_parts = min(n_parts, size)
    members = np.arange(size) * n_parts // size == np.arange(n_parts)[:, None]
    return (members / members.sum(axis=1, keepdims=True)).astype(np.float32)


def _bands(brightness: np.ndarray) -> np.ndarray:
    """Return ``(n_bands, n_frames)``. The median across a band ignores its cells' activity."""
    return np.median(
        brightness - np.median(brightness[:: len(brightness) // 100 + 1], axis=0), axis=2
    ).T


def _spread(changes: np.ndarray) -> np.ndarray:
    """Each band's typical change. In one that hardly changes it is that of the others."""
    spread = _MAD_TO_STD * np.median(np.abs(changes), axis=1, keepdims=True)
    return np.maximum(spread, np.median(spread) or np.abs(changes).mean() or np.inf)


def _flashes(bands: np.ndarray) -> np.ndarray:
    """Mark the frames between a jump in any band and its return."""
    # A typical frame before the first and after the last lets those be outlying too.
    ends = bands[:, : 2 * _MAX_FLASH_FRAMES], bands[:, -2 * _MAX_FLASH_FRAMES :]
    first, last = (np.median(end, axis=1) for end in ends)
    bands = np.column_stack([first, bands, last])
    changes = np.diff(bands)
    flashed = np.zeros(bands.shape[1], bool)
    for band, jumps in zip(bands, np.abs(changes) > _MIN_JUMP * _spread(changes), strict=True):
        end = 0
        for start in (np.flatnonzero(jumps) + 1).tolist():
            if start <= end:
                continue
            away = band[start : start + _MAX_FLASH_FRAMES + 1] - band[start - 1]
            away *= np.sign(away[0])
            peak = np.maximum.accumulate(away)
            length = int(np.argmax(away < (1 - _ABRUPT) * peak))
            if length and jumps[start + length - 1] and _returns_at_once(away[: length + 1]):
                end = start + length
                flashed[start:end] = True
    return flashed[1:-1]


def _returns_at_once(away: np.ndarray) -> bool:
    return bool(away[-2] - away[-1] > _ABRUPT * away.max())


def _steps(bands: np.ndarray) -> np.ndarray:
    """Mark the frames at which most bands jump together, and their floor follows."""
    steps = np.zeros(bands.shape[1], bool)
    changes = np.diff(bands)
    changes -= np.array([ndimage.median_filter(each, _TREND_FRAMES) for each in changes])
    trendless = np.diff(changes) / np.sqrt(2)  # `changes` is exactly 0 too often to give a spread
    sizes = changes / _spread(trendless)
    shares = np.maximum((sizes > _MIN_JUMP).mean(axis=0), (sizes < -_MIN_JUMP).mean(axis=0))
    frames = np.flatnonzero(shares >= _MIN_STEP_BANDS) + 1
    whole, jumps = bands.mean(axis=0), changes.mean(axis=0)[frames - 1]
    falls = np.append(frames[jumps < 0], len(whole))
    previous = 0
    for frame, jump in zip(frames.tolist(), jumps, strict=True):
        before = whole[max(previous, frame - _FLOOR_FRAMES) : frame]
        after = whole[frame : min(falls[falls > frame][0], frame + _FLOOR_FRAMES)]
        if min(len(before), len(after)) < _MAX_FLASH_FRAMES:
            continue
        moved = np.percentile(after, _FLOOR_PERCENTILE) - np.percentile(before, _FLOOR_PERCENTILE)
        if moved / jump > 1 / 2:
            steps[frame], previous = True, frame
    return steps


def _listed(frames: np.ndarray) -> str:
    """Write frame numbers as ``--exclude`` takes them."""
    runs = np.split(frames, np.flatnonzero(np.diff(frames) > 1) + 1)
    items = [f"{run[0]}" + f"-{run[-1]}" * (len(run) > 1) for run in runs[:_LISTED]]
    return ", ".join(items) + " and more" * (len(runs) > _LISTED)
