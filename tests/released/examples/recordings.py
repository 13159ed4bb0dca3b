import subprocess

import numpy as np

import chomp
from chomp.io.cells_file import CellsFile
from chomp.io.movie import open_movie
from chomp.simulation.movies import simulate_movie

np.save("movie.npy", simulate_movie(field_shape=(48, 64), n_frames=300, n_cells=6)[:])

with open_movie("movie.npy", exclude="0-9") as movie:
    cells = chomp.find_cells(movie, frame_rate=10, diameter=10)
    traces = chomp.extract_traces(movie, cells)  # row i is frame movie.frame_numbers[i]

subprocess.run("chomp cells movie.npy --frame-rate 10 --diameter 10 --out out".split(), check=True)
with CellsFile("out/cells.h5") as results:
    print(results.cells.locations, results["dff"][:, 0], results.events["time_s"])
