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
