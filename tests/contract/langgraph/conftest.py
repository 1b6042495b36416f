import pytest

from skymarshal.langgraph import LangGraphSaver
from tests.support.stores import Clock, new_store


@pytest.fixture(params=["sqlite", "dynamodb"])
def saver(request):
    return new_store(request.param, request, clock=Clock())


@pytest.fixture
def local(request):
    """For what lies wholly above the back end."""
    return new_store("memory", request, clock=Clock())


@pytest.fixture
def checkpointer(saver):
    return LangGraphSaver(saver)
