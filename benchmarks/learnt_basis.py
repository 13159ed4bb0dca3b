"""A learnt basis against the true one

Refit's mean AURC on 50 of the CHOMP paper's `uniform` fields, told the count and the noise
level. `learn_basis` is told the patch's size and the number of atoms.
"""

import numpy as np
from record import record

import chomp

SEEDS = range(100, 150)  # the defaults were tuned on lower ones


def aurcs(seed):
    scene = chomp.simulate(seed=seed, mixture="uniform", margin=(10, 12))
    frames = scene.frames()
    for basis in scene.basis, chomp.learn_basis(frames, patch_shape=(11,), n_atoms=2):
        found = chomp.localise_refit(frames, basis, n_sources=26, noise_std=1)
        yield chomp.aurc(scene.locations, found.locations, scene.field_shape)


if __name__ == "__main__":
    scores = np.array([list(aurcs(seed)) for seed in SEEDS])
    means, medians = scores.mean(axis=0).round(3), np.median(scores, axis=0).round(3)
    record(__file__, {"basis": ["true", "learnt"], "mean AURC": means, "median": medians})
