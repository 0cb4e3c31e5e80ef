import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, max_examples=50, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data_dir():
    """The folder of real data sets."""
    folder = os.environ.get("DRIFTWARDEN_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("needs real data: set DRIFTWARDEN_DATA to its folder")
    return Path(folder).resolve()
