"""Find what no indicator does: flashes of one frame, and steps in the baseline."""

import numpy as np

from chomp.compiled import lean_kernel
from chomp.deconvolution import tuning

_FEWEST_BLOCK_FRAMES = 4


def find_flashes(
    values: np.ndarray, step_std: float, fastest_decay: float
) -> tuple[np.ndarray, np.ndarray]:
    """Return the frames that stand out from both neighbours and leave nothing behind.

    An event would leave at least the share ``fastest_decay`` of its height in the next frame. Also
    return how sure each is: what an event would have left, in units of the noise.
    """
    least = tuning.OUTLIER_Z * step_std / min(max(fastest_decay, 1e-9), 0.72)
    steps = values[1:] - values[:-1]
    frames = 2 + np.flatnonzero(steps[1:-2] * steps[2:-1] < -least * least)
    before = (values[frames - 2] + values[frames - 1]) / 2
    height = values[frames] - before
    left = ((values[frames + 1] + values[frames + 2]) / 2 - before) / height
    is_flash = np.abs(left) < fastest_decay * (1 + fastest_decay) / 4
    prominence = np.minimum(np.abs(steps[frames - 1]), np.abs(steps[frames]))
    return frames[is_flash], prominence[is_flash] * fastest_decay / step_std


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
        change = max(abs(np.median(after) - np.median(before)), abs(shift))
        frame = start + span + int(jumps.argmax())
        is_new = not steps or frame - steps[-1] > block
        if is_new and tuning.STEP_MATCH * change < jumps.max() < abs(shift) / tuning.STEP_MATCH**2:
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
