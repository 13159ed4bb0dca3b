import os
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
