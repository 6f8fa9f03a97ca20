import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session", autouse=True)
def session_home(tmp_path_factory):
    """Tests share caches with each other, never with the user."""
    os.environ["KGREASON_HOME"] = str(tmp_path_factory.mktemp("home"))


@pytest.fixture
def empty_home(tmp_path, monkeypatch):
    monkeypatch.setenv("KGREASON_HOME", str(tmp_path / "home"))
    return tmp_path / "home"


@pytest.fixture(scope="session")
def real_data():
    if not os.environ.get("KGREASON_DATA"):
        pytest.skip("needs the real data: set KGREASON_DATA")
    return Path(os.environ["KGREASON_DATA"]).resolve()
