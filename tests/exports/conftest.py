"""Results that are known by construction, and a browser tab that shows them."""

import numpy as np
import pytest
from scipy.sparse import csr_array

from chomp.imaging.motion import AlignmentQuality, Registration
from chomp.imaging.results import Cells
from chomp.imaging.traces import Traces
from chomp.io.cells_writer import start_cells_file
from chomp.recording.settings import SpikeSettings
from chomp.recording.stages.deconvolve_cells import deconvolve_cells


class Known:
    """Twenty boxes on an oblong field. The first fifteen fire twice, and the rest are silent."""

    field, n_frames, n_cells, n_active, rate, dark_level = (30, 70), 400, 20, 15, 10.0, 1000.0
    gap, outlying = slice(100, 150), 350
    name = "</script><b>=1+1 $data"
    names = np.array(["=name <i>", *map(str, range(1, n_cells))])
    corners = np.array([(n, 3 * n + 2) for n in range(n_cells)])
    spike_frames = np.array([(20 + n, 200 + 5 * n) for n in range(n_cells)])

    def __init__(self):
        self.masks = np.zeros((self.n_cells, *self.field), np.float32)
        for mask, (top, left) in zip(self.masks, self.corners, strict=True):
            mask[top : top + 3, left : left + 3] = np.linspace(0.3, 1, 9).reshape(3, 3)
        self.mean = self.dark_level + 50 + 10 * (self.masks > 0).any(axis=0).astype(np.float32)

    def write(self, folder, n_cells=(n_cells,), *, trials=False, channel=False, scale=1.0):
        """Write a cells.h5 with a plane for each of ``n_cells``."""
        path, planes = folder / "cells.h5", range(len(n_cells)) if len(n_cells) > 1 else [None]
        with start_cells_file(path, name=self.name, files=["é.tif"], planes=list(planes)) as file:
            file.add_warnings(["Frames are dim: give `dark_level` <b>."])
            for plane, count in zip(file.planes, n_cells, strict=True):
                self._write_plane(plane, count, channel, scale)
        deconvolve_cells(SpikeSettings(trials=trials, decay_time_s=0.6), path, path)
        return path

    def _write_plane(self, plane, n_cells, channel, scale):
        rng = np.random.default_rng(0)
        frames = np.arange(self.n_frames)
        excluded = np.isin(frames, frames[self.gap])
        motion = Registration.rigid(rng.normal(size=(self.n_frames, 2)))
        motion.shifts[excluded], motion.outlying[self.outlying] = np.nan, True
        active = np.arange(n_cells) < self.n_active
        age = frames[:, None, None] - self.spike_frames[:n_cells]
        heights = active * (1 + np.arange(n_cells) % 3)
        dff = heights * ((age >= 0) * 0.85 ** np.abs(age)).sum(axis=2)
        dff = (scale * (dff + rng.uniform(-0.05, 0.05, dff.shape))).astype(np.float32)
        dff[excluded | motion.outlying] = np.nan
        cells = Cells(
            locations=self.corners[:n_cells] + 1.0,
            masks=csr_array(self.masks.reshape(self.n_cells, -1)[:n_cells]),
            scores=np.linspace(9, 1, n_cells),
            active=active,
            names=self.names[:n_cells],
            motion=motion,
            frame_rate=self.rate,
            diameter=3.0,
            mean_image=self.mean,
            max_image=2 * self.mean,
            correlation_image=self.masks.sum(axis=0),
            score_images=np.array([self.mean, self.mean**2]),
            basis=rng.normal(size=(2, 7, 7)),
        )
        clip = rng.random((2, 5, *self.field))
        plane.add_frames(excluded, [0, 180, 300])
        plane.add_motion(motion)
        plane.add_quality(
            AlignmentQuality(
                frames[::200], np.array([2.0, 3]), np.full(2, 0.25), frames[7:12], *clip
            )
        )
        plane.add_cells(cells)
        # The cells rest below the neuropil's level, as many real ones do.
        neuropil = self.dark_level + 60 + dff[:, ::-1]
        plane.add_traces(Traces(10 * dff - 5, neuropil, dff, self.rate, self.dark_level))
        if channel:
            plane.add_traces(Traces(0 * dff + 7, 0 * dff + 30, 0 * dff, self.rate, 10.0), channel=1)


@pytest.fixture(scope="session")
def known():
    return Known()


@pytest.fixture
def open_page(browser):
    """Open an HTML file in a new tab. Any error in its scripts fails the test."""
    context = browser.new_context(viewport={"width": 1400, "height": 1500})
    errors = []

    def open_page(path):
        page = context.new_page()
        page.on("pageerror", lambda error: errors.append(error))
        page.on("console", lambda line: line.type == "error" and errors.append(line.text))
        page.goto(path.as_uri())
        assert not errors
        return page

    yield open_page
    context.close()
    assert not errors


@pytest.fixture(scope="session")
def on_field():
    def on_field(page, row, column):
        """Return the place on the screen of a pixel's centre, while the whole field shows."""
        box, (n_rows, n_columns) = (
            page.locator("#field").bounding_box(),
            page.evaluate("plane.field_shape"),
        )
        scale = min(box["width"] / n_columns, box["height"] / n_rows)
        return (
            box["x"] + box["width"] / 2 + scale * (column + 0.5 - n_columns / 2),
            box["y"] + box["height"] / 2 + scale * (row + 0.5 - n_rows / 2),
        )

    return on_field
