"""Run suite2p on one TIFF. This file runs in suite2p's own environment, without chomp.

Usage: python suite2p_peer.py MOVIE OUT FRAME_RATE DIAMETER RUNS

RUNS is JSON that maps a name to changes from the default settings. Each run leaves
OUT/<name>.npz. The movie is registered once, by the first.
"""

import json
import shutil
import sys
from pathlib import Path

import numpy as np
import suite2p


def update(settings, changes):
    for key, value in changes.items():
        if isinstance(value, dict):
            update(settings[key], value)
        else:
            settings[key] = value


movie, out, frame_rate, diameter, runs = sys.argv[1:]
files = {"data_path": [str(Path(movie).parent)], "file_list": [Path(movie).name], "save_path0": out}
plane = Path(out, "suite2p", "plane0")
Path(out).mkdir(parents=True, exist_ok=True)
for name, changes in json.loads(runs).items():
    settings = suite2p.default_settings()
    settings.update(torch_device="cpu", fs=float(frame_rate), diameter=[float(diameter)] * 2)
    update(settings, changes)
    try:
        suite2p.run_s2p(db=suite2p.default_db() | files, settings=settings)
    except ValueError as error:
        if "no ROIs" not in str(error):
            raise
    if not (plane / "iscell.npy").exists():
        np.savez(Path(out, name), locations=np.empty((0, 2)), accepted=np.empty(0, bool), traces=[])
        continue
    regions = np.load(plane / "stat.npy", allow_pickle=True)
    np.savez(
        Path(out, name),
        locations=[(region["ypix"].mean(), region["xpix"].mean()) for region in regions],
        accepted=np.load(plane / "iscell.npy")[:, 0] > 0,
        traces=(np.load(plane / "F.npy") - 0.7 * np.load(plane / "Fneu.npy")).T,
    )
shutil.rmtree(plane.parent)
