"""What the imaging benchmarks share: simulated movies on disk, and the way to call suite2p."""

import argparse
import json
from pathlib import Path

import tifffile

from chomp.chunks import iter_chunks
from chomp.simulation.movies import SimulatedMovie

# For a movie with rigid motion, this spares suite2p the work that it does not need.
SAME_STAGES = {"registration": {"nonrigid": False}, "run": {"do_regmetrics": False}}


def parser(description: str) -> argparse.ArgumentParser:
    options = argparse.ArgumentParser(description=description)
    options.add_argument("folder", type=Path, help="where movies and results are kept")
    options.add_argument("--suite2p", metavar="PYTHON", help="an interpreter that has suite2p 1.1")
    return options


def saved(movie: SimulatedMovie, path: Path) -> Path:
    """Write the movie as a TIFF, unless an earlier run has."""
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        frames = (frame for _, chunk in iter_chunks(movie) for frame in chunk)
        unfinished = path.with_suffix(".part")
        tifffile.imwrite(unfinished, frames, shape=movie.shape, dtype=movie.dtype, bigtiff=True)
        unfinished.rename(path)
    return path


def suite2p_command(
    python: str, movie: Path, out: Path, frame_rate: float, diameter: float, runs: dict
) -> list[str]:
    script = Path(__file__).with_name("suite2p_peer.py")
    words = python, script, movie.absolute(), out.absolute(), frame_rate, diameter, json.dumps(runs)
    return [str(word) for word in words]
