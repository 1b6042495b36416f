import pytest

from tests.support.workflows import Calls, later, saver

__all__ = ["later", "saver"]


@pytest.fixture
def calls():
    return Calls()
