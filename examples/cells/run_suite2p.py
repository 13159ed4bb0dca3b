"""Run suite2p 1.1 on FOLDER/movie.tif with SETTINGS, and write FOLDER/found.npz."""

import json
import sys
from pathlib import Path

import numpy as np
import suite2p


def merged(settings, changes):
    nested = {key: merged(settings[key], new) for key, new in changes.items() if type(new) is dict}
    return settings | changes | nested


folder, changes = sys.argv[1:]
files = suite2p.default_db() | {"data_path": [folder], "save_path0": folder}
try:
    suite2p.run_s2p(db=files, settings=merged(suite2p.default_settings(), json.loads(changes)))
except ValueError as error:
    if "no ROIs" not in str(error):
        raise
plane, regions, accepted = Path(folder, "suite2p/plane0"), [], []
if (plane / "iscell.npy").exists():
    regions = np.load(plane / "stat.npy", allow_pickle=True)  # which this process has just written
    accepted = np.load(plane / "iscell.npy")[:, 0]
centres = [(region["ypix"].mean(), region["xpix"].mean()) for region in regions]
np.savez(Path(folder, "found.npz"), locations=centres, accepted=np.array(accepted, bool))
