import chomp
from chomp.simulation.movies import simulate_movie

movie = simulate_movie(field_shape=(64, 96), n_frames=500, n_cells=14, max_shift=3)[:]

motion = chomp.register(movie)
cells = chomp.find_cells(movie, frame_rate=10, diameter=10, shifts=motion.shifts)
traces = chomp.extract_traces(movie, cells)
spikes = chomp.deconvolve(traces.dff, frame_rate=10).spikes
print(len(cells.locations), "cells, of which", cells.active.sum(), "are active")
