"""Turn arrays into the text that a page carries."""

import base64
import io
from typing import Any

import numpy as np
from PIL import Image

_JPEG_QUALITY = 85
_WHITE_PERCENTILE = 99.7


def packed(values: Any, dtype: Any = "<f4") -> str:
    """Return an array's bytes as base64."""
    return base64.b64encode(np.asarray(values, dtype).tobytes()).decode()


def binned(values: np.ndarray, bin_frames: int, reduce: np.ufunc) -> np.ndarray:
    """Reduce each ``bin_frames`` rows to one."""
    bins = values[::bin_frames].copy()
    for offset in range(1, bin_frames):  # several times faster than reduceat
        later = values[offset::bin_frames]
        reduce(bins[: len(later)], later, out=bins[: len(later)])
    return bins


def levels(values: np.ndarray, low: Any, high: Any, dtype: Any = np.uint8) -> np.ndarray:
    """Return each value's level from ``low`` to ``high``. The type's largest stands for NaN."""
    missing = np.iinfo(dtype).max
    scale = (missing - 1) / np.where(high > low, high - low, np.float32(1))
    return np.fmin(np.clip((values - low) * scale + 0.5, 0, missing - 1), missing).astype(dtype)


def greys(image: np.ndarray, black_percentile: float = 0.5) -> np.ndarray:
    """Stretch an image's contrast over one byte. Pixels with no value are black."""
    known = image[np.isfinite(image)].astype(np.float32)
    low, high = (
        np.percentile(known, [black_percentile, _WHITE_PERCENTILE]) if known.size else (0, 1)
    )
    return levels(np.where(np.isfinite(image), image, low), low, high)


def jpeg_address(picture: np.ndarray | Image.Image) -> str:
    """Return a picture as an address that holds it, for an ``img`` element."""
    file = io.BytesIO()
    image = Image.fromarray(picture) if isinstance(picture, np.ndarray) else picture
    image.save(file, "jpeg", quality=_JPEG_QUALITY)
    return "data:image/jpeg;base64," + base64.b64encode(file.getvalue()).decode()
