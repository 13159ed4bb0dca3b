"""The outline of a set of pixels."""

from collections import defaultdict

import numpy as np


def boundary_loops(pixels: np.ndarray) -> list[list[tuple[int, int]]]:
    """Return the closed paths around a set of pixels, each as the x and y of its corners."""
    inside = set(map(tuple, pixels[:, ::-1].tolist()))
    onward = defaultdict(list)  # the boundary's edges, clockwise around the pixels
    for x, y in sorted(inside):
        corners = [(x, y), (x + 1, y), (x + 1, y + 1), (x, y + 1), (x, y)]
        for side, neighbour in enumerate([(x, y - 1), (x + 1, y), (x, y + 1), (x - 1, y)]):
            if neighbour not in inside:
                onward[corners[side]].append(corners[side + 1])
    loops = []
    for start in list(onward):
        path = [start]
        while onward[path[-1]]:
            path.append(onward[path[-1]].pop())
        turns = [
            corner
            for before, corner, after in zip(path[-2:-1] + path, path, path[1:], strict=False)
            if before[0] != after[0] and before[1] != after[1]
        ]
        if turns:
            loops.append(turns)
    return loops
