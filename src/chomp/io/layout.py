"""Where each channel and plane of a recording lies in its files."""

from collections.abc import Iterator, Sequence
from itertools import product
from pathlib import Path

from chomp.io import fields
from chomp.io.arrays import open_stack
from chomp.io.axes import movie_axes
from chomp.io.listing import (
    CHANNEL_IN_NAME,
    PLANE_IN_NAME,
    THORIMAGE_NAME,
    name_pattern,
    ranks_in_names,
)
from chomp.io.stack import Run, Stack


def open_stacks(files: Sequence[Path], dataset: str | None) -> list[Stack]:
    """Open the files, each once: any file of a multi-file OME-TIFF brings the others with it."""
    stacks = []
    covered: set[Path] = set()
    for file in files:
        if not covered or file.resolve() not in covered:
            stacks.append(open_stack(file, dataset=dataset, min_dims=3))
            if len(stacks[-1].files) > 1:
                covered.update(each.resolve() for each in stacks[-1].files)
    return [s for s in stacks if len(s.files) > 1 or not covered or s.path.resolve() not in covered]


def find_runs(stacks: Sequence[Stack], given_axes: str | None) -> list[Run]:
    """Return the runs of every channel and plane, in order of time."""
    if given_axes is None:
        _check_described(stacks)
    paths = [stack.path for stack in stacks]
    channels = ranks_in_names(paths, CHANNEL_IN_NAME)
    planes = ranks_in_names(paths, THORIMAGE_NAME, PLANE_IN_NAME)
    if len({*zip(channels, planes, strict=True)}) == len(stacks) and len(stacks[0].shape) == 2:
        planes = [0] * len(stacks)  # the slices of a stack, saved one by one, are taken as time
    groups: dict[tuple[int, int], list[Stack]] = {}
    for stack, channel, plane in zip(stacks, channels, planes, strict=True):
        groups.setdefault((channel, plane), []).append(stack)
    return [
        run._replace(channel=(channel, run.channel), plane=(plane, run.plane))
        for (channel, plane), group in groups.items()
        for run in _runs_within_files(group, given_axes)
    ]


def _check_described(stacks: Sequence[Stack]) -> None:
    for stack in stacks:
        if stack.lost_metadata and not THORIMAGE_NAME.fullmatch(stack.path.stem.lower()):
            raise ValueError(
                f"{stack.path} leaves it to {stack.lost_metadata} to say which of its images are "
                "planes or channels, and that file is missing or does not list it. Put it back, or "
                "give `axes`, such as TYX (YX for files of one image) if the images are frames"
            )


def _runs_within_files(stacks: Sequence[Stack], given_axes: str | None) -> Iterator[Run]:
    slices_are_planes = given_axes is None and _are_volumes(stacks)
    n_scanned, axes, last_form = 0, "", None
    first_counts = None
    for stack in stacks:
        if order := stack.scan_order:
            n_scanned = n_scanned if order.first_frame is None else order.first_frame
            for channel, plane in product(range(order.n_channels), range(order.n_planes)):
                times = order.pages(stack.shape[0], channel, plane, n_scanned)
                yield Run(stack, "TYX", times, {}, channel, plane, _part_of(stack, len(times)))
            n_scanned += stack.shape[0] // order.n_channels
            continue
        # A file that is like the one before it, but for its length, has the same axes.
        form = stack.shape[1:], stack.axes[1:]
        if form != last_form or axes[0] != "T":
            axes, last_form = movie_axes(stack, given_axes, keep_slices=slices_are_planes), form
        stack.time_axis = max(axes.find("T"), 0)
        size = dict.fromkeys("TCZ", 1) | dict(zip(axes, stack.shape, strict=True))
        counts = f"{size['C']} channel(s) of {size['Z']} plane(s)"
        first_counts = first_counts or counts
        if counts != first_counts and not (slices_are_planes and stack is stacks[-1]):
            raise ValueError(
                f"the parts differ: {stacks[0].path} has {first_counts}, but {stack.path} {counts}"
            )
        part = _part_of(stack, size["T"])
        for channel, plane in product(range(size["C"]), range(size["Z"])):
            cuts = {"C": channel, "Z": plane}
            yield Run(stack, axes, range(size["T"]), cuts, channel, plane, part)


def _part_of(stack: Stack, n_frames: int) -> object:
    """A series of files with a frame each is one part of the recording."""
    return stack if n_frames > 1 else (stack.path.parent, name_pattern(stack.path))


def _are_volumes(stacks: Sequence[Stack]) -> bool:
    """Say whether files that have slices but no frames hold a volume each, not a stretch of time.

    OME's word is taken. ImageJ calls any images slices, so there the pixels must show it.
    """
    if len(stacks) < 2 or any("Z" not in stack.axes or "T" in stack.axes for stack in stacks):
        return False
    whole = stacks[: max(2, len(stacks) - 1)]  # the last volume may have been cut short
    first = whole[0]
    depth = first.shape[first.axes.index("Z")]
    if depth > fields.MOST_PLANES or any(stack.shape != first.shape for stack in whole):
        return False
    top, bottom = (
        [Run(stack, stack.axes, range(1), {"C": 0, "Z": plane}) for stack in whole]
        for plane in (0, depth - 1)
    )
    return first.is_ome or fields.show_different_planes(top, bottom)
