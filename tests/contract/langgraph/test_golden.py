"""Graph threads written in format 1, which every later version must open. Never regenerate them: add new ones."""

import shutil
from datetime import UTC, datetime
from pathlib import Path

import pytest
from langchain_core.messages import HumanMessage
from langgraph.graph import START, StateGraph
from langgraph.types import Command, interrupt

from skymarshal.checkpoint import CheckpointSaver, Retention, ThreadManager, upkeep
from skymarshal.checkpoint.audit import verify_export, verify_thread
from skymarshal.langgraph import LangGraphSaver
from tests.support.graphs import CHANNELS, messages_in, texts, thread, transcripts

GOLDEN = Path(__file__).with_name("golden")
OPTIONS = {"clock": datetime(2026, 1, 1, tzinfo=UTC).timestamp, "ttl_days": 36_500}


def asking(saver, channel):
    """Hands each message to a subgraph, which asks a person for the answer."""
    inner = StateGraph(dict).add_node("ask", lambda _: {"answer": interrupt("Well?")}).add_edge(START, "ask").compile()
    builder = StateGraph(messages_in(CHANNELS[channel]()))
    builder.add_node("answer", lambda _: {"messages": [HumanMessage(inner.invoke({})["answer"])]})
    return builder.add_edge(START, "answer").compile(checkpointer=LangGraphSaver(saver))


def write_sample(saver):
    """What the golden file holds: for each kind of channel, a pruned thread that waits for its second answer."""
    for channel in CHANNELS:
        for given in ({"messages": [HumanMessage("one")]}, Command(resume="two"), {"messages": [HumanMessage("3")]}):
            asking(saver, channel).invoke(given, thread(channel))
        upkeep.prune(saver, channel, Retention(max_checkpoints=3))
    ThreadManager(saver).complete("whole")


@pytest.fixture
def golden(tmp_path):
    with CheckpointSaver.from_url(f"sqlite:///{shutil.copy(GOLDEN / 'v1.sqlite', tmp_path)}", **OPTIONS) as saver:
        yield saver


@pytest.mark.parametrize("channel", CHANNELS)
def test_a_golden_thread_loads_and_resumes(golden, channel):
    graph = asking(golden, channel)
    assert transcripts(graph, thread(channel)) == [["one", "two", "3"], ["one", "two"], ["one", "two"]]
    assert texts(graph.invoke(Command(resume="four"), thread(channel))) == ["one", "two", "3", "four"]


def test_a_golden_thread_and_its_export_verify(golden):
    key = (GOLDEN / "v1.public.pem").read_text()
    assert verify_thread(golden, "whole", key).ok
    assert verify_export(GOLDEN / "v1.export.json", key).ok
