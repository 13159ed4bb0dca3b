import itertools
import os
import shutil
from pathlib import Path

import numpy as np
import pytest


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(scope="session")
def real_data():
    if "CHOMP_DATA" not in os.environ:
        pytest.skip("set CHOMP_DATA to the folder of real recordings")
    return Path(os.environ["CHOMP_DATA"])


@pytest.fixture(scope="session")
def browser():
    """Playwright's handle on a headless Chromium that asks nothing of the network."""
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs the chromium browser on PATH")
    flags = [
        "--disable-gpu",
        "--disable-quic",
        "--no-first-run",
        "--disable-background-networking",
        "--disable-component-update",
        "--disable-sync",
    ]
    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=chromium, args=flags)
        yield browser
        browser.close()


@pytest.fixture
def text_faults(monkeypatch):
    """Return a function that lists the text which is clipped, or overlaps text or a panel."""
    from matplotlib.backends.backend_agg import FigureCanvasAgg
    from matplotlib.text import Text

    def faults(figure):
        drawn, draw = [], Text.draw

        def recording_draw(text, renderer):
            if text.get_visible() and text.get_text().strip():
                drawn.append((text, text.get_window_extent(renderer).padded(-0.25)))
            draw(text, renderer)

        with monkeypatch.context() as patch:
            patch.setattr(Text, "draw", recording_draw)
            FigureCanvasAgg(figure).draw()
        assert drawn
        found = [
            f"{text.get_text()!r} is clipped"
            for text, box in drawn
            if (box.min < figure.bbox.min).any() or (box.max > figure.bbox.max).any()
        ]
        for (first, one), (second, other) in itertools.combinations(drawn, 2):
            if one.overlaps(other):
                found.append(f"{first.get_text()!r} overlaps {second.get_text()!r}")
        for (text, box), axes in itertools.product(drawn, figure.axes):
            own = [*axes.texts, *(axes.legend_.get_texts() if axes.legend_ else [])]
            if text not in own and box.overlaps(axes.bbox):
                found.append(f"{text.get_text()!r} lies on a panel")
        return found

    return faults
