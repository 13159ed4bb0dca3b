"""Frames in AVI files, as miniscopes save them. PyAV does the decoding."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from chomp.io.stack import Index, Stack, missing_frames


class AviStack(Stack):
    """The first video of a file. Colours are channels, unless its pictures are grey."""

    def __init__(self, path: Path) -> None:
        self.path = path
        with _video(path) as video:
            packets = (each for each in video.container.demux(video) if each.size)
            n_frames = sum(not packet.is_corrupt for packet in packets)
            if n_frames < video.frames:
                raise missing_frames(path, video.frames, n_frames)
            if not n_frames:
                raise ValueError(f"{path} is truncated: it holds no frames")
            if video.codec_context.has_b_frames:
                raise ValueError(
                    f"{path} is coded in {video.codec_context.name} with its frames out of order, "
                    "which AVI cannot date: save it as FFV1, or as TIFF"
                )
            self._format = "rgb24"
            if (stored := video.codec_context.format).name.startswith("gray"):
                self._format = "gray" if stored.components[0].bits <= 8 else "gray16le"
        samples = np.stack([next(self._decode(range(n, n + 1))) for n in (0, n_frames // 2)])
        self._is_colour = samples.ndim == 4 and bool(np.ptp(samples, axis=-1).any())
        axes = "TYXC" if self._is_colour else "TYX"
        super().__init__(path, (n_frames, *samples.shape[1 : len(axes)]), samples.dtype, axes)

    def read(self, index: Index) -> np.ndarray:
        wanted = range(self.shape[0])[index[0]]
        values = np.empty((len(wanted), *self.shape[1:]), self.dtype)
        for place, image in enumerate(self._decode(wanted)):
            values[place] = image if image.ndim == len(self.shape) - 1 else image[..., 0]
        return values[:, *index[1:]]

    def _decode(self, wanted: range) -> Iterator[np.ndarray]:
        with _video(self.path) as video:
            if wanted.start:
                next(video.container.decode(video), None)  # a palette comes with the first frame
                video.container.seek(wanted.start, stream=video)  # AVI's clock counts frames
            frames = video.container.decode(video)
            for number in wanted:
                frame = next((each for each in frames if each.dts == number), None)
                if frame is None:
                    raise ValueError(f"{self.path} is damaged: frame {number} cannot be read")
                yield frame.to_ndarray(format=self._format)


@contextmanager
def _video(path: Path) -> Iterator[Any]:
    try:
        import av
    except ImportError:
        raise ValueError(f"reading {path} needs PyAV: install the extra chomp[avi]") from None
    try:
        # An open file and a fixed format, or FFmpeg would take some names for addresses.
        with path.open("rb") as file, av.open(file, "r", format="avi") as container:
            yield container.streams.video[0]
    except (av.FFmpegError, IndexError) as error:
        raise ValueError(f"{path} is truncated, damaged or not an AVI video: {error}") from None
