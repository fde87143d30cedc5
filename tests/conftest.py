import os
import warnings
from pathlib import Path

import pytest
from hypothesis import settings

# Tests run side by side, and more threads than cores make torch many times slower.
os.environ.setdefault("OMP_NUM_THREADS", "1")
settings.register_profile("quick", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("quick")


@pytest.fixture
def quiet_lifelines():
    """For tests that call lifelines themselves. Elsewhere its warnings are errors."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", category=DeprecationWarning, module="lifelines")
        yield


@pytest.fixture(scope="session")
def public():
    """The folder that holds the public `data/` and `reference/`, for tests marked `realdata`."""
    folder = os.environ.get("HISTOSURV_DATA")
    if not folder:
        pytest.skip("set HISTOSURV_DATA to the folder of public test data")
    if not (Path(folder) / "data").is_dir():
        pytest.fail(f"HISTOSURV_DATA is {folder}, which has no data/")
    return Path(folder).absolute()
