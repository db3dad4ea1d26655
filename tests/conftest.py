import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared():
    """The folder of public data (`data/`) and other tools' results (`reference/`)."""
    if not (folder := os.environ.get("TRIGONE_TEST_DATA")):
        pytest.skip("TRIGONE_TEST_DATA does not name the folder of public test data")
    return Path(folder).resolve()
