"""Find what no indicator does: flashes of one frame, and steps in the baseline."""

import numpy as np

from chomp.compiled import lean_kernel
from chomp.deconvolution import tuning

_FEWEST_BLOCK_FRAMES = 4
_MOST_LEFT = 0.72  # counting on more, at high frame rates, would mark plain noise


@lean_kernel
def mark_flashes(
    values: np.ndarray, step_std: float, fastest_decay: float, z_scores: np.ndarray
) -> None:
    """Mark the frames that stand out from both neighbours and leave nothing behind.

    An event would leave at least the share ``fastest_decay`` of its height in the next frame. A
    flash gets the z-score of what it should have left, and other frames are left alone.
    """
    unit = step_std / min(max(fastest_decay, 1e-9), _MOST_LEFT)
    least_product = (tuning.OUTLIER_Z * unit) * (tuning.OUTLIER_Z * unit)
    most_left = fastest_decay * (1 + fastest_decay) / 4  # half of an event's, over two frames
    first, before, middle, after, last = values, values[1:], values[2:], values[3:], values[4:]
    for t in range(len(last)):
        there, back = middle[t] - before[t], middle[t] - after[t]
        if there * back > least_product:
            level, level_after = (first[t] + before[t]) / 2, (after[t] + last[t]) / 2
            if abs(level_after - level) < most_left * abs(middle[t] - level):
                z_scores[t + 2] = min(abs(there), abs(back)) * fastest_decay / step_std


def find_steps(values: np.ndarray, noise_width: int, frame_rate: float) -> list[int]:
    """Return the frames at which the trace jumps at once, and its lows move as far for good.

    The values are in units of the noise. Sustained firing raises the lows too, but its calcium
    takes a decay time to build up.
    """
    block = max(round(tuning.STEP_BLOCK_S * frame_rate), _FEWEST_BLOCK_FRAMES)
    n_blocks, window = len(values) // block, tuning.STEP_WINDOW_BLOCKS
    if n_blocks < 2 * window:
        return []
    means = values[: n_blocks * block].reshape(n_blocks, block) @ np.full(block, 1 / block)
    shifts = np.zeros(n_blocks)
    _lasting_shifts(means, window, shifts)
    steps: list[int] = []
    span = max(2, noise_width)
    for index in np.flatnonzero(np.abs(shifts) > tuning.STEP_Z).tolist():
        start, shift = max(index * block - span, 0), shifts[index]
        edge = np.repeat([1, -1], span) * np.sign(shift) / span
        jumps = np.convolve(values[start : (index + 1) * block + span], edge, "valid")
        before, after = means[max(index - 2 * window, 0) : index], means[index:][1 : 2 * window + 1]
        moves = np.sign(shift) * (
            np.quantile(after, [0.25, 0.5]) - np.quantile(before, [0.25, 0.5])
        )
        frame, jump = start + span + int(jumps.argmax()), jumps.max()
        is_sudden = jump > tuning.STEP_SHARE * max(moves[0], abs(shift)) + tuning.STEP_MARGIN
        is_lasting = jump < 2 * min(moves[1], abs(shift))  # a run of dips moves only the lows
        if is_sudden and is_lasting and (not steps or frame - steps[-1] > block):
            steps.append(frame)
    return steps


@lean_kernel
def _lasting_shifts(means: np.ndarray, window: int, shifts: np.ndarray) -> None:
    """Write how far the lows of two windows after each block lie beyond those of two before."""
    for i in range(window, len(means) - window):
        near_before = far_before = near_after = far_after = np.inf
        for j in range(1, window + 1):
            near_before, near_after = min(near_before, means[i - j]), min(near_after, means[i + j])
        far_before, far_after = near_before, near_after
        if i >= 2 * window:
            far_before = np.inf
            for j in range(i - 2 * window, i - window):
                far_before = min(far_before, means[j])
        if i + 2 * window < len(means):
            far_after = np.inf
            for j in range(i + window + 1, i + 2 * window + 1):
                far_after = min(far_after, means[j])
        up = min(near_after, far_after) - max(near_before, far_before)
        down = min(near_before, far_before) - max(near_after, far_after)
        # A step also shows between the two neighbouring blocks.
        shift = max(up, 0.0) - max(down, 0.0)
        shifts[i] = shift if (means[i + 1] - means[i - 1]) * shift > shift * shift / 2 else 0.0
