import os
import sys
from pathlib import Path

import pytest


@pytest.fixture(scope="session", autouse=True)
def session_home(tmp_path_factory):
    """Tests share caches with each other, never with the user."""
    os.environ["KGREASON_HOME"] = str(tmp_path_factory.mktemp("home"))


@pytest.fixture(scope="session", autouse=True)
def float32():
    """Tests compare updates more finely than bfloat16 rounds, and must not depend on whether the CPU has it."""
    os.environ["KGREASON_FLOAT32"] = "1"


@pytest.fixture(autouse=True)
def main_module(monkeypatch):
    """Streamlit's AppTest leaves its script as `__main__`, which later child processes would run."""
    monkeypatch.setitem(sys.modules, "__main__", sys.modules["__main__"])


@pytest.fixture
def empty_home(tmp_path, monkeypatch):
    monkeypatch.setenv("KGREASON_HOME", str(tmp_path / "home"))
    return tmp_path / "home"


@pytest.fixture(scope="session")
def real_data():
    if not os.environ.get("KGREASON_DATA"):
        pytest.skip("needs the real data: set KGREASON_DATA")
    return Path(os.environ["KGREASON_DATA"]).resolve()
