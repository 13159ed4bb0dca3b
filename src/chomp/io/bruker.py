"""Bruker's Prairie View, which saves ``SERIES_Cycle00001_Ch1_000001.ome.tif`` and so on.

A cycle is either one volume, with a file or a page for each plane, or a stretch of frames.
"""

import re
import warnings
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from chomp.io import fields
from chomp.io.arrays import TIFF_SUFFIXES
from chomp.io.listing import BRUKER_NAME
from chomp.io.stack import Run
from chomp.io.tiff_stack import open_pages, read_ome_xml


class _File(NamedTuple):
    cycle: int
    number: int
    run: Run  # of all its pages


def is_series(files: Sequence[Path]) -> bool:
    """Say whether files are Bruker's. One that has OME metadata brings the others by itself."""
    if any(file.suffix.lower() not in TIFF_SUFFIXES for file in files):
        return False
    if stranger := next((f for f in files if not BRUKER_NAME.fullmatch(f.stem.lower())), None):
        raise ValueError(
            f"{stranger} is not of the Bruker series beside it: name the files to read"
        )
    return len(files) > 1 or read_ome_xml(files[0]) is None


def find_runs(files: Sequence[Path], axes: str | None, plane: int | None) -> list[Run]:
    """Return the runs of every channel and plane. Giving ``plane`` implies volumes."""
    all_series: dict[Path, list[_File]] = defaultdict(list)
    for file in files:
        name = BRUKER_NAME.fullmatch(file.stem.lower())
        assert name
        stack = open_pages(file)
        n_pages = stack.shape[0] if stack.axes[0] == "T" else 1
        run = Run(stack, stack.axes, range(n_pages), {}, channel=int(name["channel"]))
        settings = file.with_name(f"{file.name[: name.end('series')]}.xml")
        all_series[settings].append(_File(int(name["cycle"]), int(name["number"]), run))
    runs: list[Run] = []
    for settings, series in all_series.items():
        series.sort(key=lambda file: (file.cycle, file.number))
        has_volumes = "Z" in axes.upper() if axes else _has_volumes(settings, series, plane)
        runs += (_volumes if has_volumes else _frames)(settings, series)
    return runs


def _images_by_cycle(series: Sequence[_File]) -> dict[int, list[Run]]:
    cycles: dict[int, list[Run]] = defaultdict(list)
    for cycle, _, run in series:
        cycles[cycle] += [run._replace(times=range(page, page + 1)) for page in run.times]
    return cycles


def _has_volumes(settings: Path, series: Sequence[_File], plane: int | None) -> bool:
    """Go by the series' XML file, else by its OME metadata, else by the cycles themselves."""
    if settings.is_file() and (kind := re.search(rb"<Sequence [^>]*>", settings.read_bytes())):
        if b"ZSeries" in kind[0] and b'bidirectionalZ="True"' in kind[0]:
            raise ValueError(
                f"{settings} says that volumes were scanned up and down in turn, "
                "so the frames of one plane are not evenly spaced in time"
            )
        return b"ZSeries" in kind[0]
    first = series[0].run
    cycles = [*_images_by_cycle([f for f in series if f.run.channel == first.channel]).values()]
    depth = max(map(len, cycles))
    if len(cycles) == 1 or depth == 1:
        return depth == 1  # of one plane
    ome = read_ome_xml(first.stack.path)
    size = {axis: int(n) for axis, n in re.findall(r'\bSize([ZT])="(\d+)"', ome or "")}
    if size.get("T", 1) > 1:
        return size.get("Z", 1) > 1
    if depth > fields.MOST_PLANES:
        return False
    whole = [images for images in cycles if len(images) == depth]
    top, bottom = ([images[place] for images in whole] for place in (0, -1))
    is_brief = depth < fields.MIN_FRAMES  # too brief for a trial
    if plane is not None or is_brief or fields.show_different_planes(top, bottom):
        return True
    if any(len(images) != depth for images in cycles[1:-1]):
        return False
    raise ValueError(
        f"without {settings}, nothing says whether each cycle of {depth} images is a volume or a "
        "stretch of time. Put that file back, or give `axes`: TZYX for volumes, or TYX for frames"
    )


def _volumes(settings: Path, series: Sequence[_File]) -> Iterator[Run]:
    for images in _complete(settings, _images_by_cycle(series), "cycle"):
        n_planes: dict[object, int] = defaultdict(int)
        for image in images:
            yield image._replace(plane=n_planes[image.channel], part=settings)
            n_planes[image.channel] += 1


def _frames(settings: Path, series: Sequence[_File]) -> Iterator[Run]:
    cycles: dict[int, dict[int, list[Run]]] = defaultdict(lambda: defaultdict(list))
    for cycle, number, run in series:
        cycles[cycle][number].append(run)
    for cycle, by_number in cycles.items():
        for runs in _complete(settings, by_number, f"cycle {cycle}, file"):
            yield from (run._replace(part=(settings, cycle)) for run in runs)


def _complete(settings: Path, groups: dict[int, list[Run]], noun: str) -> list[list[Run]]:
    """Leave out groups at either end that lack a plane or channel, and refuse any other gap."""
    size = max(map(len, groups.values()))
    numbers = [number for number, group in groups.items() if len(group) == size]
    series = settings.with_suffix("")
    for number, following in pairwise(numbers):
        if following != number + 1:
            raise ValueError(f"{series} has a gap: {noun} {number + 1} is missing or incomplete")
    for number in sorted(groups.keys() - numbers):
        warnings.warn(f"{series}: {noun} {number} lacks a file, and is left out", stacklevel=2)
    return [groups[number] for number in numbers]
