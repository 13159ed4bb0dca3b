"""Arrays in TIFF files.

tifffile parses the structure, once. It forgives damage, by dropping frames or filling them
with zeros, so the file is checked here against what its headers claim.
"""

import json
import logging
import math
import operator
import re
import struct
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from html import unescape
from pathlib import Path, PureWindowsPath
from typing import Any

import numpy as np
import tifffile

from chomp.io.arrays import TIFF_SUFFIXES
from chomp.io.scanimage import scan_order
from chomp.io.stack import Index, RawStack, Stack, missing_frames, read_into

# tifffile's I is a plain sequence of pages, and S the colours of a pixel.
_AXIS_OF = {"T": "T", "I": "T", "Z": "Z", "C": "C", "S": "C", "Y": "Y", "X": "X"}


class PagedStack(Stack):
    """An array whose last axes are TIFF pages, which may be compressed or in several files."""

    def __init__(self, path: Path, shape: tuple[int, ...], axes: str, pages: Sequence[Any]) -> None:
        first = pages[0].keyframe
        self._stored = first.dtype.newbyteorder(first.parent.byteorder)
        super().__init__(path, shape, self._stored, axes)
        self._page_shape, self._is_raw = first.shaped, first.is_final
        self._n_outer = next(n for n in range(len(shape)) if math.prod(shape[n:]) <= first.size)
        self._numbers = np.arange(len(pages)).reshape(shape[: self._n_outer])
        self._only_page: np.ndarray | None = None
        homes: dict[str, int] = {}
        self._homes = np.array(
            [homes.setdefault(page.parent.filehandle.path, len(homes)) for page in pages]
        )
        if len(homes) > 1:
            self.files = tuple(map(Path, homes))
        self._headers = np.array([page.offset for page in pages], np.int64)
        self._offsets = np.array([page.dataoffsets[0] for page in pages], np.int64)
        ends = [max(map(operator.add, page.dataoffsets, page.databytecounts)) for page in pages]
        sizes = np.array([file.stat().st_size for file in self.files])
        cut_short = ends > sizes[self._homes]
        if cut_short.any():
            page = cut_short.argmax()
            raise ValueError(
                f"{self.files[self._homes[page]]} is truncated: it ends within page {page}"
            )

    def read(self, index: Index) -> np.ndarray:
        if self._n_outer or len(self.shape) < 3:
            return self._read_pages(index)
        if self._only_page is None:  # it holds every frame, and can only be unpacked whole
            self._only_page = self._read_pages(())
        return self._only_page[index].copy()

    def release(self) -> None:
        self._only_page = None

    def _read_pages(self, index: Index) -> np.ndarray:
        numbers = np.asarray(self._numbers[index[: self._n_outer]])
        pages = numbers.ravel()
        values = np.empty((len(pages), *self._page_shape), self._stored)
        for home in np.unique(self._homes[pages]):
            places = np.flatnonzero(self._homes[pages] == home)
            targets = [values[place] for place in places]
            if self._is_raw:
                read_into(self.files[home], self._offsets[pages[places]].tolist(), targets)
            else:
                self._decode(self.files[home], pages[places], targets)
        values = values.reshape(numbers.shape + self.shape[self._n_outer :])
        return values[(slice(None),) * self._n_outer + index[self._n_outer :]]

    def _decode(self, path: Path, pages: np.ndarray, targets: list[np.ndarray]) -> None:
        with _parsing(path) as file:
            for page, target in zip(pages, targets, strict=True):
                file.filehandle.seek(self._headers[page])  # not through the whole chain of pages
                target[:] = tifffile.TiffPage(file, index=0).asarray(squeeze=False, maxworkers=1)


class _SignedStack(RawStack):
    """ImageJ stores signed 16-bit pixels as unsigned ones, 32,768 higher."""

    def read(self, index: Index) -> np.ndarray:
        return super().read(index) ^ np.int16(-32768)


def open_tiff(path: Path) -> Stack:
    """Open the images of a TIFF file as one array, with the axes that its metadata gives."""
    with _parsing(path) as file:
        order = scan_order(file)
        _check_header(path, file)
        _check_page_chain(path, file, may_point_at_end=order is not None)
        if name := _metadata_file(file):
            return _described_elsewhere(path, file, name)
        if order is not None or not (file.is_ome or file.is_imagej or _claimed_pages(file) > 1):
            stack = _plain_pages(path, file, as_series=order is not None)
            stack.scan_order = order
            return stack
        return _described_series(path, file)


def open_pages(path: Path) -> Stack:
    """Open the pages of a TIFF file as frames, whatever its metadata says."""
    with _parsing(path) as file:
        _check_page_chain(path, file, may_point_at_end=False)
        return _plain_pages(path, file)


def read_ome_xml(path: Path) -> str | None:
    """Return a TIFF file's OME metadata, which may be kept in another file, if there is any."""
    with _parsing(path) as file:
        name = _metadata_file(file)
        if name is None:
            return file.ome_metadata
    holder = path.with_name(name)
    if not holder.is_file():
        return None
    if holder.suffix.lower() not in TIFF_SUFFIXES:
        return holder.read_text(encoding="utf-8", errors="replace")
    with _parsing(holder) as file:
        return file.ome_metadata


def _metadata_file(file: tifffile.TiffFile) -> str | None:
    link = re.search(r'BinaryOnly [^>]*MetadataFile="([^"]+)"', file.ome_metadata or "")
    return PureWindowsPath(unescape(link[1])).name if link else None


def _described_elsewhere(path: Path, file: tifffile.TiffFile, name: str) -> Stack:
    xml = read_ome_xml(path)
    if xml and path.name in unescape(xml):
        with _parsing(path, omexml=xml) as described:
            if described.series[0].kind == "ome":
                return _described_series(path, described)
    stack = _plain_pages(path, file)
    stack.lost_metadata = name
    return stack


@contextmanager
def _parsing(path: Path, omexml: str | None = None) -> Iterator[tifffile.TiffFile]:
    logger = logging.getLogger("tifffile")
    was_disabled, logger.disabled = logger.disabled, True
    try:
        # tifffile's shortcut through old ScanImage files extrapolates pages it has not seen.
        with tifffile.TiffFile(path, is_scanimage=False, omexml=omexml) as file:
            if not file.pages:
                raise ValueError(f"{path} is truncated: it holds no image")
            yield file
    except (tifffile.TiffFileError, struct.error, RuntimeError, IndexError) as error:
        raise ValueError(f"{path} is truncated, damaged or not a TIFF file: {error}") from None
    finally:
        logger.disabled = was_disabled


def _claimed_pages(file: tifffile.TiffFile) -> int:
    page = file.pages.first
    if page.shaped_description and page.shaped_description.startswith("{"):
        return math.prod(json.loads(page.shaped_description)["shape"]) // page.size
    if file.is_imagej:
        header = file.imagej_metadata or {}
        counts = [header.get(axis, 1) for axis in ("frames", "slices", "channels")]
        return max(header.get("images", 1), math.prod(counts) // page.samplesperpixel)
    return 1


def _check_header(path: Path, file: tifffile.TiffFile) -> None:
    page, claimed, held = file.pages.first, _claimed_pages(file), len(file.pages)
    if held >= claimed or file.is_ome:
        return
    if held == 1 and page.is_final:  # past 4 GB, ImageJ describes only the first page
        held = (file.filehandle.size - page.dataoffsets[0]) // page.nbytes
    if held < claimed:
        raise missing_frames(path, claimed, held)


def _check_page_chain(path: Path, file: tifffile.TiffFile, *, may_point_at_end: bool) -> None:
    n_pages, handle = len(file.pages), file.filehandle
    handle.seek(file.pages.next_page_offset or 0)
    pointer = handle.read(file.tiff.offsetsize)
    ends = (0, handle.size) if may_point_at_end else (0,)
    if pointer not in [struct.pack(file.tiff.offsetformat, end) for end in ends]:
        raise ValueError(f"{path} is truncated: its list of pages breaks off after {n_pages}")


def _plain_pages(path: Path, file: tifffile.TiffFile, *, as_series: bool = False) -> PagedStack:
    first = file.pages.first
    file.pages.useframes = True  # parse little more than where each page's pixels are
    try:
        pages = list(file.pages)
    except RuntimeError:
        raise ValueError(f"the pages of {path} differ in shape") from None
    if first.is_final and any(sum(page.databytecounts) != first.nbytes for page in pages[1:]):
        raise ValueError(f"the pages of {path} differ in shape or type")
    if len(pages) == 1 and not as_series:
        return PagedStack(path, first.shape, _axes(first.axes), pages)
    return PagedStack(path, (len(pages), *first.shape), _axes("I" + first.axes), pages)


def _described_series(path: Path, file: tifffile.TiffFile) -> Stack:
    series = file.series[0]
    page, shape, axes = series.keyframe, series.shape, _axes(series.axes)
    if len(file.series) > 1 or (not file.is_ome and len(file.pages) > series.size // page.size):
        return _appended_series(path, file)
    if file.is_ome and (n_missing := sum(each is None for each in series)):
        raise missing_frames(path, len(series), len(series) - n_missing)
    if series.is_multifile or series.dataoffset is None:
        stack: Stack = PagedStack(path, shape, axes, list(series))
    elif series.dtype.char == "H" and (file.imagej_metadata or {}).get("c0") == -32768:
        signed = np.dtype(f"{file.byteorder}i2")
        stack = _SignedStack(path, shape, signed, axes, offset=series.dataoffset)
    else:
        stored = series.dtype.newbyteorder(file.byteorder)
        stack = RawStack(path, shape, stored, axes, offset=series.dataoffset)
    stack.is_ome = file.is_ome
    return stack


def _appended_series(path: Path, file: tifffile.TiffFile) -> Stack:
    # Blocks of frames that were written one after another make one movie; nothing else does.
    page = file.pages.first
    alike = all(s.shape[1:] == page.shape or s.shape == page.shape for s in file.series)
    if file.is_ome or not alike:
        shapes = ", ".join(str(each.shape) for each in file.series[:5])
        raise ValueError(
            f"{path} holds {len(file.series)} separate images, of shapes {shapes}: "
            "save the movie in a file of its own"
        )
    return _plain_pages(path, file)


def _axes(letters: str) -> str:
    return "".join(_AXIS_OF.get(letter, "?") for letter in letters)
