"""suite2p as a user's method. It runs in an environment of its own, $SUITE2P_PYTHON."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import tifffile

DETECTORS = {
    "sparsery1": {"sparsery_settings": {"spatial_scale": 1}},
    "sparsery2": {"sparsery_settings": {"spatial_scale": 2}},
    "sourcery": {"algorithm": "sourcery"},
}


def suite2p(movie, frame_rate, diameter, detector="sparsery2", threshold=1.0):
    """Return the centres of its regions, and which of them its classifier accepts."""
    settings = {
        "torch_device": "cpu",
        "fs": frame_rate,
        "diameter": [diameter, diameter],
        "tau": 0.65,
        "registration": {"nonrigid": False},
        "run": {"do_regmetrics": False, "do_deconvolution": False},
        "detection": DETECTORS[detector] | {"threshold_scaling": threshold},
    }
    python = os.environ.get("SUITE2P_PYTHON", sys.executable)
    with tempfile.TemporaryDirectory() as folder:
        tifffile.imwrite(Path(folder, "movie.tif"), movie, bigtiff=True)
        subprocess.run([python, "run_suite2p.py", folder, json.dumps(settings)], check=True)
        return dict(np.load(Path(folder, "found.npz")))
