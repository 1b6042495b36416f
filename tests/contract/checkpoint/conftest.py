import pytest

from skymarshal.checkpoint import ThreadManager
from tests.support.stores import saver  # noqa: F401


@pytest.fixture
def threads(saver):  # noqa: F811
    return ThreadManager(saver)


@pytest.fixture
def clock(saver):  # noqa: F811
    return saver.store.clock
