"""LangGraph graphs for tests and benchmarks."""

import json
import operator
import random
import re
from functools import cache
from pydoc_data.topics import topics
from typing import Annotated, TypedDict

from langchain_core.messages import AIMessage, HumanMessage
from langgraph.channels.delta import DeltaChannel
from langgraph.channels.transcript import TranscriptChannel
from langgraph.graph import END, START, StateGraph
from langgraph.graph.message import add_messages
from langgraph.types import Command, interrupt

from skymarshal.langgraph import LangGraphSaver
from tests.support.stores import another_saver


def thread(thread_id="t", **more):
    return {"configurable": {"thread_id": thread_id, **more}}


def cold(saver, **options):
    """A checkpointer on the same store that remembers nothing, as in another process."""
    return LangGraphSaver(another_saver(saver), **options)


def extend(state, writes):
    """A delta channel's reducer."""
    return [*state, *(item for write in writes for item in write)]


# The three ways in which LangGraph keeps a list of messages.
CHANNELS = {
    "whole": lambda: add_messages,
    "delta": lambda: DeltaChannel(extend, snapshot_frequency=7),
    "transcript": lambda: TranscriptChannel(list),
}


@cache
def _prose():
    """Python's own reference manual, each paragraph once."""
    paragraphs = (" ".join(text.split()) for name in sorted(topics) for text in topics[name].split("\n\n"))
    return " ".join(dict.fromkeys(text for text in paragraphs if not re.search(r"[-=*+]{4}|::=|>>>", text)))


def prose(start, length):
    """Each time round the text its letters are shifted by one more, so that a long chat never repeats itself."""
    lap, start = divmod(start, len(_prose()) // 1000 * 1000)
    letters = "abcdefghijklmnopqrstuvwxyz"
    return _prose()[start : start + length].translate(str.maketrans(letters, letters[lap % 26 :] + letters[: lap % 26]))


def messages_in(channel):
    return TypedDict("Chat", {"messages": Annotated[list, channel]})


def chat(checkpointer, channel=add_messages):
    """Answers each message with 800 characters."""

    def answer(state):
        return {"messages": [AIMessage(prose(len(state["messages"]) // 2 * 1000 + 200, 800))]}

    builder = StateGraph(messages_in(channel))
    return builder.add_node(answer).add_edge(START, "answer").compile(checkpointer=checkpointer)


def talk(graph, turns, config=None, *, start=0):
    """One `invoke` of 200 characters for each turn. Returns the messages."""
    for turn in range(start, start + turns):
        result = graph.invoke({"messages": [HumanMessage(prose(turn * 1000, 200))]}, config or thread())
    return result["messages"]


def said(turns):
    """What a chat holds after so many turns."""
    return [text for turn in range(turns) for text in (prose(turn * 1000, 200), prose(turn * 1000 + 200, 800))]


def texts(values):
    return [message.content for message in values.get("messages", ())]


def transcripts(graph, config=None):
    """The messages at each checkpoint, newest first."""
    return [texts(state.values) for state in graph.get_state_history(config or thread())]


def findings(name):
    """About 4 KB of generated JSON, different for each name."""
    chance, rows = random.Random(name), []
    while len(json.dumps(rows)) < 3900:
        rows.append(
            {
                "id": f"{chance.getrandbits(64):016x}",
                "flight": f"SM{chance.randrange(100, 9999)}",
                "minutes": chance.randrange(600),
                "cost": round(chance.uniform(0, 90_000), 2),
                "note": prose(chance.randrange(200_000), 110),
            }
        )
    return {"node": name, "findings": rows}


def decision(checkpointer):
    """Two waves of seven nodes with a join after each, an arbitrator, and an approval that interrupts."""

    def node(name):
        def run(_state):
            if name == "approval":
                interrupt("Approve?")
            return {"results": [findings(name)]}

        return run

    builder, previous = StateGraph(TypedDict("Decision", {"results": Annotated[list, operator.add]})), START
    for wave in ("first", "second"):
        names = [f"{wave}_{number}" for number in range(7)]
        for name in names:
            builder.add_node(name, node(name)).add_edge(previous, name)
        previous = f"{wave}_join"
        builder.add_node(previous, node(previous)).add_edge(names, previous)
    for name in ("arbitrator", "approval"):
        builder.add_node(name, node(name)).add_edge(previous, name)
        previous = name
    return builder.add_edge(previous, END).compile(checkpointer=checkpointer)


def decide(graph, config=None):
    graph.invoke({"results": []}, config or thread())
    return graph.invoke(Command(resume=True), config or thread())["results"]
