import pytest

from tests.farmyard import Farm


@pytest.fixture
def farm(tmp_path, empty_home):
    return Farm(tmp_path)
