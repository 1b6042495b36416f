"""LangGraph's own conformance suite, base and extended."""

import asyncio

import pytest
from langgraph.checkpoint.conformance import checkpointer_test, validate
from langgraph.checkpoint.conformance.capabilities import Capability

from skymarshal.langgraph import LangGraphSaver
from tests.support.stores import new_store


@pytest.mark.parametrize("capability", [capability.value for capability in Capability])
@pytest.mark.parametrize("kind", ["sqlite", "dynamodb"])
def test_conformance(kind, capability, request):
    @checkpointer_test(name=kind)
    async def checkpointer():
        yield LangGraphSaver(new_store(kind, request))

    result = asyncio.run(validate(checkpointer, capabilities={capability})).results[capability]

    assert result.failures == []
    assert result.passed
    assert result.tests_passed > 0
