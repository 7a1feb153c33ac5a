import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def real_data():
    """The folder of real corpora. Tests that use it are skipped without it."""
    folder = os.environ.get("PAYOFF_DATA")
    if not folder:
        pytest.skip("PAYOFF_DATA is not set")
    return Path(folder)


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PAYOFF_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield
