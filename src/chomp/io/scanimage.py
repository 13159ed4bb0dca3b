"""The order in which ScanImage writes channels, planes and flyback frames."""

import json
import re
import struct
from dataclasses import dataclass
from typing import Any

import numpy as np
import tifffile

# After the BigTIFF header: a mark, the version, and the sizes of the settings and of the ROIs.
_BLOCK_OFFSET, _BLOCK_FORMAT, _BLOCK_MARK = 16, struct.Struct("<4I"), 0x07030301
_UNSET: tuple[Any, ...] = ([], None, float("inf"), "_Inf_", "_NaN_")


@dataclass(frozen=True)
class ScanOrder:
    """Each frame is a page for each channel. Frames cycle through the planes, then fly back.

    ``first_frame`` counts the frames of this acquisition that earlier files hold, if the file
    says so: ScanImage starts a new file even in the middle of a volume.
    """

    n_channels: int
    n_planes: int
    frames_per_plane: int
    frames_per_volume: int
    first_frame: int | None

    def pages(self, n_pages: int, channel: int, plane: int, first_frame: int) -> range:
        """Return the pages of one file that show a channel and plane."""
        frames = np.arange(n_pages // self.n_channels)
        planes = (first_frame + frames) % self.frames_per_volume // self.frames_per_plane
        pages = frames[planes == plane] * self.n_channels + channel
        steps = np.unique(np.diff(pages))
        if len(steps) > 1:
            raise ValueError(
                f"ScanImage took {self.frames_per_plane} frames in a row at each visit to a plane, "
                "so the frames of one plane are not evenly spaced in time"
            )
        return range(pages[0], pages[-1] + 1, max(steps, default=1)) if len(pages) else range(0)


def scan_order(file: tifffile.TiffFile) -> ScanOrder | None:
    """Return the order of the pages, or None if ScanImage did not write the file."""
    page = file.pages.first
    header = _header(file)
    if header is None:
        return None

    def setting(*names: str, default: Any) -> Any:
        # Versions name the same setting differently, and leave unused ones empty or infinite.
        values = (value for name in names for key, value in header.items() if key.endswith(name))
        return next((v for v in values if v not in _UNSET), default)

    saved = setting(".channelSave", ".channelsSave", default=1)
    n_channels = setting(".numberOfChannelsSave", default=np.size(saved))
    n_planes = setting(
        ".actualNumSlices", ".numSlices", ".stackNumSlices", ".numberOfZSlices", default=1
    )
    if n_planes <= 1 or not setting("hStackManager.enable", default=True):
        return ScanOrder(n_channels, 1, 1, 1, None)

    averaged = setting(".logAverageFactor", ".acqNumAveragedFrames", ".numAvgFramesSave", default=1)
    per_plane = setting(".framesPerSlice", ".acqNumFrames", ".numberOfFrames", default=1)
    per_plane = max(1, per_plane // averaged)
    flyback = 0
    if setting("hFastZ.enable", ".fastZEnable", default=True) and setting(
        ".discardFlybackFrames", ".fastZDiscardFlybackFrames", default=True
    ):
        flyback = setting(".numDiscardFlybackFrames", ".fastZNumDiscardFrames", default=0)
    per_volume = setting(".numFramesPerVolumeWithFlyback", default=0) // averaged
    number = re.search(r"frameNumberAcquisition\W+(\d+)", page.description)
    first_frame = (int(number[1]) - 1) // averaged if number else None
    return ScanOrder(
        n_channels, n_planes, per_plane, per_volume or n_planes * per_plane + flyback, first_frame
    )


def _header(file: tifffile.TiffFile) -> dict[str, Any] | None:
    """Return the settings by their dotted names. They are JSON, or lines of ``name = value``."""
    page = file.pages.first
    text = _settings_block(file) or page.software
    if re.match(r'\s*\{\s*"SI"\s*:', text):
        return _flattened(json.loads(text, strict=False))
    if not page.is_scanimage and not text.startswith("SI."):
        return None
    lines = f"{text}\n{page.description}".splitlines()  # before 2016, they were in the description
    pairs = (line.split("=", 1) for line in lines if re.match(r"[\w.]+ *= *[\w\[]", line))
    return {
        key.strip(): tifffile.matlabstr2py(value.strip())
        for key, value in pairs
        if re.fullmatch(r"[\d\s\[\];,]+|\s*(true|false)\s*", value)
    }


def _settings_block(file: tifffile.TiffFile) -> str:
    """Read the text itself, since tifffile's reader of it does not know JSON."""
    if not file.is_bigtiff:
        return ""
    file.filehandle.seek(_BLOCK_OFFSET)
    mark, _, size, _ = _BLOCK_FORMAT.unpack(file.filehandle.read(_BLOCK_FORMAT.size))
    return file.filehandle.read(size).decode("latin-1").strip("\0") if mark == _BLOCK_MARK else ""


def _flattened(settings: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in settings.items():
        name = prefix + key
        flat |= _flattened(value, f"{name}.") if isinstance(value, dict) else {name: value}
    return flat
