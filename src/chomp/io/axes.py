"""Decide which axes of a stored array are time, rows, columns, channels and planes."""

import numpy as np

from chomp.io.stack import ArrayStack, Stack

_MAX_CHANNELS = 4
_SAMPLE_SIDE = 64


def movie_axes(stack: Stack, given: str | None, *, keep_slices: bool = False) -> str:
    """Return a letter of ``TZCYX`` for each axis, or ``?`` for a spare axis of length 1.

    Slices are taken as time where there are no frames, unless ``keep_slices``.

    Raises
    ------
    ValueError
        If ``given`` does not fit the array, or the order is ambiguous without it.
    """
    if given is not None:
        return _checked(given.upper(), stack)
    pairs = list(zip(stack.axes, stack.shape, strict=True))
    long_axes = [n for n, (axis, size) in enumerate(pairs) if size > 1 or axis in "YX"]
    letters = "".join(stack.axes[n] for n in long_axes)
    if letters == "??":
        letters = "YX"
    elif letters == "???" and stack.path.suffix.lower() == ".mat" and _time_comes_last(stack):
        letters = "YXT"
    elif letters in ("???", "T??") and (letters[0] == "T" or _time_comes_first(stack, long_axes)):
        letters = "TYX"
    elif "T" not in stack.axes:
        # ImageJ calls the frames of a plain stack slices, and other writers call them channels.
        if letters == "?YX" or (letters == "CYX" and stack.shape[long_axes[0]] > _MAX_CHANNELS):
            letters = "TYX"
        letters = letters if keep_slices else letters.replace("Z", "T")
    if len(long_axes) < 2:
        raise ValueError(f"{stack.path} holds no images: its shape is {stack.shape}")
    if not _is_complete(letters):
        example = {3: "TYX or YXT", 4: "TCYX or TZYX"}.get(len(stack.shape), "TZCYX")
        raise ValueError(
            f"the axis order of {stack.path}, of shape {stack.shape}, is ambiguous. Give `axes` a "
            "letter for each axis (T time, Y rows, X columns, C channels, Z planes), such as "
            + example
        )
    letter_of = dict(zip(long_axes, letters, strict=True))
    return "".join(letter_of.get(n, "?") for n in range(len(pairs)))


def _is_complete(letters: str) -> bool:
    return len(set(letters)) == len(letters) and {*"YX"} <= set(letters) <= {*"TZCYX"}


def _checked(letters: str, stack: Stack) -> str:
    if not _is_complete(letters):
        raise ValueError(f"axes must be Y, X and any of T, C and Z, once each, not {letters!r}")
    if len(letters) != len(stack.shape):
        raise ValueError(
            f"axes {letters!r} names {len(letters)} axes, but {stack.path} has shape {stack.shape}"
        )
    return letters


def _time_comes_first(stack: Stack, long_axes: list[int]) -> bool:
    """Say whether three unnamed axes are clearly time, rows and columns.

    The pixels decide where they can: averaging over time leaves a picture, and averaging
    over rows or columns does not. Otherwise the last two axes must be the more like a field.
    """
    first, middle, last = (stack.shape[n] for n in long_axes)
    if first >= 2 * max(middle, last) and last > _MAX_CHANNELS:
        return True
    side = min(first, middle, last, _SAMPLE_SIDE)
    if side > _MAX_CHANNELS:
        centre = tuple(slice(max(0, size - side) // 2, (size + side) // 2) for size in stack.shape)
        cube = np.nan_to_num(stack.read(centre).astype(float).reshape(side, side, side))
        time_first, time_last = _detail(cube.mean(axis=0)), _detail(cube.mean(axis=2))
        if time_first > (1 + 16 / side) * time_last:  # well beyond what noise gives
            return True
        if time_last > 3 * time_first:
            return False
    return abs(np.log(middle / last)) <= abs(np.log(first / middle)) and last > _MAX_CHANNELS


def _time_comes_last(stack: Stack) -> bool:
    """Say so of an array in memory. It is MATLAB's custom, but other programs write its files."""
    return _time_comes_first(ArrayStack(stack[:].squeeze().T, "???"), [0, 1, 2])


def _detail(image: np.ndarray) -> float:
    # Bleaching and flicker make stripes, which are no sign of a picture.
    return float((image - image.mean(axis=0) - image.mean(axis=1, keepdims=True)).var())
