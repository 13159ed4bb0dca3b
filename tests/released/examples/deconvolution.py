import numpy as np

import chomp
from chomp.simulation.calcium import simulate_calcium

rng = np.random.default_rng(0)
traces = simulate_calcium(rng, n_frames=3000, n_traces=4, drift=1.0).traces

found = chomp.deconvolve(traces, frame_rate=30)
print(found.events.head())
print(found.decay_time_s, found.noise_std, found.converged)

from chomp.simulation.compressive import simulate_compressive

scene = simulate_compressive(rng, n_frames=40, n_measurements=30)  # 200 states
found = chomp.deconvolve_compressed(scene.measurements, scene.matrices, sparsity=scene.sparsity)
print(found.transition[0], np.linalg.norm(found.denoised - scene.states))
