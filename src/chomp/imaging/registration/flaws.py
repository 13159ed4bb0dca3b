"""Find the frames to leave out, and the steps in gain, from the brightness of bands of rows.

Both show as abrupt jumps. Calcium rises abruptly too, but it never falls so: a jump that is
undone just as abruptly is an artefact, and so is one that scales the whole picture for good.
"""

import numpy as np
from scipy import ndimage

from chomp.imaging.motion import Registration
from chomp.results import counted

# These were chosen on simulated movies, and on the real ones of docs/data.md with flaws added.
_N_BANDS, _N_BLOCKS = 16, 8  # bands of rows, each the median of its blocks of columns
_MIN_FLASH, _MIN_STEP = 8.0, 6.0  # in standard deviations of the change from frame to frame
_ABRUPT = 0.8  # the share of a jump that its return must make up in one frame
_MAX_FLASH_FRAMES = 20  # what lasts longer in most bands is a step in gain, and a step back
_MAX_BAND_FLASH_FRAMES = 1000
_MAX_CUT_FLASH_FRAMES, _MIN_CUT_FLASH_BANDS = 2, 0.25  # at an end, where it could be a transient
_MOST_BANDS = 0.9  # the share that must jump the same way at a step
_TREND_FRAMES = 5  # a step is measured against the median change over this many frames
_FLOOR_FRAMES, _FLOOR_PERCENTILE = 300, 20
_FLOOR_FOLLOWS = 0.4, 2.5  # how far the floor moves at a step, as a multiple of the jump
_MIN_STEP_SHARE = 0.55  # of the range from floor to ceiling
_MAX_BURSTS = 3  # with this many rises that do not last, one that does is doubted
_MAX_MISFIT = 1.5, 0.2  # in variances of the noise, and as a share of the jump
_MIN_CONTRAST = 0.25  # as a share of the usual; with less, the shutter is closed
_LOWER_QUARTILE = 0.3186  # of the size of a standard normal number
_N_TYPICAL = 100  # frames enough to give a median picture
_LISTED = 8


def block_brightness(frames: np.ndarray) -> np.ndarray:
    """Return the means of blocks of pixels, ``(n_frames, n_bands, n_blocks)``."""
    bands, blocks = map(_averaging, frames.shape[1:], (_N_BANDS, _N_BLOCKS))
    return bands @ frames @ blocks.T


def find_flaws(brightness: np.ndarray, blank: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return for each frame whether it is outlying, and whether the gain steps there.

    ``brightness`` is from `block_brightness`, and ``blank`` marks frames with no picture at all.
    """
    if np.count_nonzero(~blank) <= 2 * _TREND_FRAMES:
        return np.zeros_like(blank), np.zeros_like(blank)
    outlying = blank.copy()
    outlying[~blank] = _flashes(_bands(brightness[~blank]))
    gain_steps = _steps(brightness, np.flatnonzero(~outlying))
    if (dark := _without_picture(brightness, gain_steps)).any():
        outlying |= dark
        gain_steps = _steps(brightness, np.flatnonzero(~outlying))
    return outlying, gain_steps


def typical_frames(brightness: np.ndarray) -> np.ndarray:
    """Say which frames of a sample are fit for a reference: at least half of them."""
    bands = _bands(brightness)
    away = bands - np.median(bands, axis=1, keepdims=True)
    furthest = np.max(np.abs(away) / _spread(away), axis=0)
    return furthest <= max(_MIN_FLASH, np.median(furthest))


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
    usual = np.median(brightness[:: len(brightness) // _N_TYPICAL + 1], axis=0)
    return np.median(brightness - usual, axis=2).T


def _spread(changes: np.ndarray) -> np.ndarray:
    """Return each band's standard deviation, even if most of its changes are flashes.

    A band that hardly changes gets that of the others.
    """
    spread = np.percentile(np.abs(changes), 25, axis=1, keepdims=True) / _LOWER_QUARTILE
    return np.maximum(spread, np.median(spread) or np.abs(changes).mean() or np.inf)


def _flashes(bands: np.ndarray) -> np.ndarray:
    """Mark the frames between a jump in any band and its return."""
    # A usual frame before the first, and after the last, lets those be outlying too.
    floor = np.percentile(bands[:, :_FLOOR_FRAMES], _FLOOR_PERCENTILE, axis=1)
    first = np.clip(bands[:, 0], floor, np.median(bands[:, : 2 * _MAX_FLASH_FRAMES], axis=1))
    bands = np.column_stack([first, bands, bands[:, -1 - _MAX_CUT_FLASH_FRAMES]])
    changes = np.diff(bands)
    jumps = np.abs(changes) > _MIN_FLASH * _spread(changes)
    jumps[:, [0, -1]] &= jumps[:, [0, -1]].mean(axis=0) >= _MIN_CUT_FLASH_BANDS
    floods_a_band = (jumps.mean(axis=0) < 1 / 2) & (np.sum(changes * jumps, axis=0) > 0)
    longest = np.where(floods_a_band, _MAX_BAND_FLASH_FRAMES, _MAX_FLASH_FRAMES)
    flashed = np.zeros(bands.shape[1], bool)
    for band, jumped in zip(bands, jumps, strict=True):
        end = 0
        for before in np.flatnonzero(jumped).tolist():
            if before < end or (before > end and jumped[before - 1]):  # no rest to return to
                continue
            away = band[before + 1 : before + longest[before] + 2] - band[before]
            if (length := _flash_length(away * np.sign(away[0]))) and jumped[before + length]:
                end = before + 1 + length
                flashed[before + 1 : end] = True
    return flashed[1:-1]


def _flash_length(away: np.ndarray) -> int:
    """Count the frames until a rise is mostly undone, or 0 unless both are abrupt."""
    highest = np.maximum.accumulate(away)
    length = int(np.argmax(away < highest / 2))
    # It may begin part of the way through a band's rows, and so take two frames to rise.
    is_abrupt = min(away[:2].max(), away[length - 1] - away[length]) > _ABRUPT * highest[length]
    return length if is_abrupt and away[length] > -highest[length] else 0


def _steps(brightness: np.ndarray, kept: np.ndarray) -> np.ndarray:
    """Mark the ``kept`` frames at which most bands jump together, and their floor follows."""
    bands = _bands(brightness[kept])
    whole, steps = bands.mean(axis=0), np.zeros(len(kept), bool)
    changes = np.diff(bands, prepend=bands[:, :1]) / np.diff(kept, prepend=-1)
    trend = ndimage.median_filter(changes.mean(axis=0), _TREND_FRAMES)
    jumps = changes.mean(axis=0) - trend
    # Jumps are exactly 0 too often to give a spread; a further difference has no trend either.
    spread = _spread(np.diff(changes.mean(axis=0))[None] / np.sqrt(3)).item()
    together = ((changes - trend) * jumps > 0).mean(axis=0) >= _MOST_BANDS
    inner = np.arange(len(kept))[_MAX_FLASH_FRAMES : 1 - _MAX_FLASH_FRAMES]
    frames = inner[(together & (np.abs(jumps) > _MIN_STEP / 2 * spread))[inner]]
    around = frames[:, None] + np.arange(-_TREND_FRAMES, _TREND_FRAMES)
    frames = frames[[_keeps_picture(brightness[kept[each]]) for each in around]]
    clear = frames[np.abs(jumps[frames]) > _MIN_STEP * spread]
    for frame in clear[np.argsort(-np.abs(jumps[clear]))]:
        bounds = clear[steps[clear] | (jumps[clear] / jumps[frame] < -1 / 2)]
        before = whole[bounds[bounds < frame].max(initial=max(0, frame - _FLOOR_FRAMES)) : frame]
        after = whole[frame : bounds[bounds > frame].min(initial=frame + _FLOOR_FRAMES)]
        if min(len(before), len(after)) >= _MAX_FLASH_FRAMES:
            steps[frame] = _floor_follows(before, after, jumps[frame])
    # Among many bursts that look like steps, the floor follows a few by chance.
    passing = jumps[frames[~steps[frames]]]
    n_as_high = np.sum(passing > jumps[:, None][steps] / 2, axis=1)
    steps[steps] = (jumps[steps] < 0) | (n_as_high < max(_MAX_BURSTS, steps.sum()))
    return np.isin(np.arange(len(brightness)), kept[steps])


def _floor_follows(before: np.ndarray, after: np.ndarray, jump: float) -> bool:
    """Say whether the floor moves by about the jump, and that is too far to be its own drift."""
    edges = [_FLOOR_PERCENTILE, 100 - _FLOOR_PERCENTILE]
    floors, ceilings = np.transpose([np.percentile(side, edges) for side in (before, after)])
    is_large = abs(jump) > _MIN_STEP_SHARE * np.mean(ceilings - floors)
    return is_large and _FLOOR_FOLLOWS[0] < (floors[1] - floors[0]) / jump < _FLOOR_FOLLOWS[1]


def _keeps_picture(around: np.ndarray) -> bool:
    """Say whether the middle jump only scales the blocks. In a burst, those with cells rise."""
    blocks, middle = around.reshape(len(around), -1), len(around) // 2
    changes = np.diff(blocks, axis=0)
    noise = max(np.median(side.var(axis=1)) for side in (changes[: middle - 1], changes[middle:]))
    jump, picture = changes[middle - 1], blocks[: middle - 1].min(axis=0)
    design = np.column_stack([np.ones_like(picture), picture - picture.mean()])
    misfit = np.var(jump - design @ np.linalg.lstsq(design, jump)[0])
    return bool(misfit < _MAX_MISFIT[0] * noise + (_MAX_MISFIT[1] * jump.mean()) ** 2)


def _without_picture(brightness: np.ndarray, gain_steps: np.ndarray) -> np.ndarray:
    """Mark the stretches between steps in which the contrast has all but vanished."""
    contrast = brightness.std(axis=(1, 2))
    stretches = np.split(contrast, np.flatnonzero(gain_steps))
    dark = [np.median(each) < _MIN_CONTRAST * np.median(contrast) for each in stretches]
    return np.repeat(dark, [len(each) for each in stretches])


def _listed(frames: np.ndarray) -> str:
    """Write frame numbers as ``--exclude`` takes them."""
    runs = np.split(frames, np.flatnonzero(np.diff(frames) > 1) + 1)
    items = [f"{run[0]}" + f"-{run[-1]}" * (len(run) > 1) for run in runs[:_LISTED]]
    return ", ".join(items) + " and more" * (len(runs) > _LISTED)
