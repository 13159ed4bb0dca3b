"""Open an exported folder in suite2p's own GUI, press its buttons and merge two cells.

Run it with a Python that has suite2p 0.14 or 1.x and its GUI, and give it the ``suite2p`` folder
that ``chomp cells`` wrote. It needs no screen, and works on a copy of the folder. Any failure
ends it with a traceback.
"""

import os
import shutil
import sys
import tempfile
from importlib.metadata import version
from pathlib import Path

os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")

import numpy as np
from qtpy.QtWidgets import QApplication
from suite2p.gui import gui2p, io, merge


def exercise(window: gui2p.MainWindow) -> None:
    """Show every image and colouring, merge the first two cells, and save."""
    for group in (window.viewbtns, window.colorbtns):
        for button in group.buttons():
            if button.isEnabled():
                button.click()
    n_cells = len(window.stat)
    window.imerge = [0, 1]
    merge.merge_activity_masks(window)
    window.update_plot()
    io.save_merge(window)
    assert len(window.stat) == n_cells + 1


def main(folder: Path) -> None:
    application = QApplication([])
    window = gui2p.MainWindow()
    with tempfile.TemporaryDirectory() as scratch:
        copy = shutil.copytree(folder, Path(scratch) / "suite2p")
        planes = [plane for plane in sorted(copy.glob("plane*")) if len(np.load(plane / "F.npy"))]
        # 0.14's own view of all planes fails unless there are two channels.
        if len(planes) > 1 and not version("suite2p").startswith("0."):
            window.fname = str(copy)
            io.load_folder(window)
            exercise(window)
        for plane in planes:
            window.fname = str(plane / "stat.npy")
            io.load_to_GUI(window, str(plane), io.load_files(window.fname))
            exercise(window)
            io.load_to_GUI(window, str(plane), io.load_files(window.fname))
    application.quit()
    print(f"suite2p {version('suite2p')} opened, drew, merged and saved {len(planes)} plane(s)")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
