"""Random graphs, run, forked and pruned on this checkpointer and on LangGraph's own, must have equal histories."""

import operator
from typing import Annotated, TypedDict
from unittest import mock

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from langgraph.channels.delta import DeltaChannel
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, StateGraph
from langgraph.types import Command, interrupt

from skymarshal.checkpoint import Retention, upkeep
from skymarshal.checkpoint.graphs import writing
from tests.support.checkpoints import new_id
from tests.support.graphs import cold, extend, prose, thread
from tests.support.stores import new_store

nodes = st.tuples(
    st.sets(st.sampled_from(["log", "delta", "notes"])),
    st.sampled_from(["plain", "plain", "plain", "interrupt", "subgraph"]),
)
shapes = st.lists(st.lists(nodes, min_size=1, max_size=3), min_size=1, max_size=3)
moves = st.tuples(
    st.sampled_from(["run", "resume", "replay", "fork", "prune", "trim", "copy", "swap"]),
    st.integers(0, 20),
    st.sampled_from(["sync", "async", "exit"]),
)


def build(shape):
    """Waves of parallel nodes, each of which writes some of a growing list, a delta channel and a text that changes."""

    class State(TypedDict):
        log: Annotated[list, operator.add]
        delta: Annotated[list, DeltaChannel(extend, snapshot_frequency=4)]
        notes: Annotated[dict, operator.or_]

    def action(name, keys, kind):
        def act(state):
            if kind == "interrupt":
                interrupt(name)
            seen = len(state["log"]) + len(state["delta"])
            writes = {"log": [name * seen], "delta": [f"{name} {seen}"], "notes": {name: prose(seen * 9, 99)}}
            return {key: writes[key] for key in sorted(keys)}

        if kind != "subgraph":
            return act
        inner = StateGraph(TypedDict("Inner", {"count": int}))
        inner = inner.add_node("add", lambda state: {"count": state["count"] + 1}).add_edge(START, "add").compile()
        return lambda state: act(state) | {"log": [inner.invoke({"count": len(state["log"])})["count"]]}

    builder, previous = StateGraph(State), START
    for number, wave in enumerate(shape):
        names = [f"n{number}{place}" for place in range(len(wave))]
        for name, (keys, kind) in zip(names, wave, strict=True):
            builder.add_node(name, action(name, keys, kind)).add_edge(previous, name)
        previous = names
    return builder


def play(graph, config, history, move, number, durability):
    chosen = history[number % len(history)].config if history else None
    if move == "run":
        return graph.invoke({"log": [number], "delta": [str(number)]}, config, durability=durability)
    if move == "resume" and history and history[0].interrupts:
        answers = {each.id: number for each in history[0].interrupts}
        return graph.invoke(Command(resume=answers), config, durability=durability)
    if move in ("replay", "fork") and chosen:
        if move == "fork":
            chosen = graph.update_state(chosen, {"log": ["forked"], "delta": ["forked"]}, as_node="n00")
        return graph.invoke(None, chosen, durability=durability)
    return {}


def comparable(history):
    """Ids differ from run to run, so a parent is named by its place."""
    places = {state.config["configurable"]["checkpoint_id"]: place for place, state in enumerate(history)}
    return [
        (
            state.values,
            state.next,
            (state.metadata["step"], state.metadata["source"]),
            state.parent_config and places.get(state.parent_config["configurable"]["checkpoint_id"], "gone"),
            [(task.name, task.result, [each.value for each in task.interrupts]) for task in state.tasks],
        )
        for state in history
    ]


def check(saver, shape, script):
    builder, thread_id, dropped = build(shape), new_id(), 0
    reference, mirror = builder.compile(checkpointer=InMemorySaver()), thread()
    graph, idle = (builder.compile(checkpointer=cold(saver)) for _ in range(2))
    ours, theirs = [], []
    for move, number, durability in [("run", 0, "sync"), *script]:
        results = (
            play(graph, thread(thread_id), ours, move, number, durability),
            play(reference, mirror, theirs, move, number, durability),
        )
        assert results[0] | {"__interrupt__": None} == results[1] | {"__interrupt__": None}
        if move == "prune":
            graph.checkpointer.prune([thread_id])
            dropped += len(theirs) - 1
        elif move == "trim":
            upkeep.prune(saver, thread_id, Retention(max_checkpoints=number + 1))
            dropped += max(len(theirs) - number - 1, 0)
        elif move == "copy":
            original, thread_id = thread_id, new_id()
            graph.checkpointer.copy_thread(original, thread_id)
            graph.checkpointer.delete_thread(original)
        elif move == "swap":  # the other one's cache is now out of date
            graph, idle = idle, graph
        ours, theirs = list(graph.get_state_history(thread(thread_id))), list(reference.get_state_history(mirror))
        theirs = theirs[: len(theirs) - dropped]  # InMemorySaver cannot prune, so its oldest are left out here
        assert comparable(ours) == comparable(theirs)
    latest = builder.compile(checkpointer=cold(saver)).get_state(thread(thread_id))
    assert comparable([latest]) == comparable([reference.get_state(mirror)])


@pytest.mark.parametrize(("kind", "examples"), [("sqlite", 40), ("dynamodb", 6)])
def test_histories_equal_those_of_the_in_memory_saver(kind, examples, request):
    saver = new_store(kind, request)

    @settings(max_examples=examples, phases=[Phase.generate])  # shrinking one of these takes minutes
    @given(shapes, st.lists(moves, min_size=2, max_size=6), st.sampled_from([0, 2**20]))
    def holds(shape, script, chain_bytes):
        with mock.patch.object(writing, "_MIN_PATCH_BYTES", chain_bytes):  # with 0, chains end within a short test
            check(saver, shape, script)

    holds()
