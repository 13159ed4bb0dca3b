"""False alarms of localisation

The share of fields of pure noise in which each method, told nothing, reports a source. The
stated rate is 5%. Fields are of the CHOMP paper's size unless the row says otherwise.

    python benchmarks/false_alarms.py [N_FIELDS]
"""

import sys

import numpy as np
from record import record

import chomp

METHODS = chomp.localise_refit, chomp.localise, chomp.localise_group_lasso
FIELDS = {
    "even": {},
    "uneven": {"noise_unevenness": 0.35},
    "correlated": {"noise_correlation_length": 1},
    "heavy-tailed": {"noise_excess_kurtosis": 3},
    "slow": {"noise_time_correlation": 0.9},
    "30 frames, 4 atoms": {"n_frames": 30, "n_atoms": 4},
    "32 x 32 pixels": {"field_shape": (32, 32), "patch_shape": (5, 5), "n_frames": 200},
}


def alarms(seed, settings):
    scene = chomp.simulate(seed=seed, n_sources=0, **settings)
    frames = scene.frames()
    return [method(frames, scene.basis).scores.size > 0 for method in METHODS]


if __name__ == "__main__":
    n_fields = int(sys.argv[1]) if sys.argv[1:] else 1000
    rows = []
    for name, settings in FIELDS.items():
        shares = np.mean([alarms(seed, settings) for seed in range(n_fields)], axis=0)
        cells = {m.__name__: f"{share:.1%}" for m, share in zip(METHODS, shares, strict=True)}
        rows.append({"noise": name, "fields": n_fields, **cells})
    record(__file__, rows)
