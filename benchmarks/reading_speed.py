"""Reading files

Each table is about 200 MB of CSV, read by `chomp.read_traces` and by `pandas.read_csv` in turn;
the best of three runs counts. Each movie is HDF5 with gzip, and is read once from first frame to
last. Its chunks are 16 × 16 pixels and span all of time, which is the worst case for a reader that
goes frame by frame, or else they are single frames.
"""

import sys
import tempfile
import time
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
from record import record

import chomp
from chomp.chunks import iter_chunks

TABLE_BYTES = 200e6
BLOCK_ROWS = 2000
MOVIE_SIDE = 256


def seconds(function, *arguments):
    start = time.perf_counter()
    function(*arguments)
    return time.perf_counter() - start


def write_table(path, n_traces, *, timed, gaps, rng):
    """Repeat one block of rows, since formatting numbers takes far longer than reading them."""
    block = pd.DataFrame(rng.normal(500, 50, (BLOCK_ROWS, n_traces))).add_prefix("cell_")
    block = block.mask(rng.random(block.shape) < 0.01 * gaps)
    header, *lines = block.round(4).to_csv(index=False).splitlines(keepends=True)
    with path.open("w") as file:
        file.write("time," * timed + header)
        first = 0
        while file.tell() < TABLE_BYTES:
            times = (f"{n / 30:.4f}," * timed for n in range(first, first + BLOCK_ROWS))
            file.write("".join(map(str.__add__, times, lines)))
            first += BLOCK_ROWS


def time_tables(folder, rng):
    path = folder / "traces.csv"
    for n_traces, timed, gaps in [(1000, False, False), (100, True, True), (5, True, False)]:
        write_table(path, n_traces, timed=timed, gaps=gaps, rng=rng)
        runs = [[seconds(read, path) for read in (chomp.read_traces, pd.read_csv)] for _ in "123"]
        ours, theirs = np.min(runs, axis=0)
        yield {
            "Table": f"{n_traces:,} traces" + ", times" * timed + ", gaps" * gaps,
            "chomp (s)": f"{ours:.2f}",
            "pandas (s)": f"{theirs:.2f}",
            "Ratio": f"{ours / theirs:.2f}",
        }


def write_movie(path, n_frames, chunks, rng):
    """Write one packed chunk again and again."""
    shape = n_frames, MOVIE_SIDE, MOVIE_SIDE
    with h5py.File(path, "w") as file:
        movie = file.create_dataset("movie", shape, "u2", chunks=chunks, compression="gzip")
        first, *others = movie.iter_chunks()
        movie[first] = rng.poisson(20, chunks)
        _, packed = movie.id.read_direct_chunk((0, 0, 0))
        for place in others:
            movie.id.write_direct_chunk([cut.start for cut in place], packed)


def read_movie(path):
    with chomp.open_movie(path, axes="TYX") as movie:
        for _ in iter_chunks(movie):
            pass


def time_movies(folder, rng):
    path = folder / "movie.h5"
    for mebibytes in (56, 225, 300, 900):
        n_frames = mebibytes * 2**20 // (2 * MOVIE_SIDE**2)
        row = {"Unpacked (MiB)": mebibytes}
        kinds = {"Long chunks": (n_frames, 16, 16), "Frames": (1, MOVIE_SIDE, MOVIE_SIDE)}
        for name, chunks in kinds.items():
            write_movie(path, n_frames, chunks, rng)
            row[f"{name} (s/GiB)"] = f"{seconds(read_movie, path) * 1024 / mebibytes:.1f}"
        yield row


if __name__ == "__main__":
    parts = {"Tables": time_tables, "Movies": time_movies}
    for part in sys.argv[1:] or parts:
        with tempfile.TemporaryDirectory() as scratch:
            record(__file__, list(parts[part](Path(scratch), np.random.default_rng(0))), part)
