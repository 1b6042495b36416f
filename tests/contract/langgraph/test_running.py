"""Graphs as people write them."""

import asyncio
import operator
import random
import sqlite3
from contextlib import closing
from typing import Annotated, TypedDict

import pytest
from langchain_core.messages import HumanMessage
from langgraph.checkpoint.base import empty_checkpoint
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.func import entrypoint, task
from langgraph.graph import START, StateGraph
from langgraph.types import Command, Send, interrupt
from langgraph_checkpoint_aws import DynamoDBSaver

from skymarshal.checkpoint import CheckpointConflict
from skymarshal.errors import BadInput
from skymarshal.langgraph import LangGraphSaver
from tests.support.checkpoints import payload_keys
from tests.support.graphs import CHANNELS, chat, cold, decision, said, talk, texts, thread, transcripts
from tests.support.stores import counting_requests, new_store


class Log(TypedDict):
    log: Annotated[list, operator.add]


def line(checkpointer, **nodes):
    builder = StateGraph(Log).add_sequence(list(nodes.items())).add_edge(START, next(iter(nodes)))
    return builder.compile(checkpointer=checkpointer)


def stored_bytes(saver):
    return sum(entry.size for entry in saver.list_checkpoints("t"))


def test_a_subgraph_asks_twice_and_is_answered_by_other_processes(saver):
    inner = line(None, ask=lambda _: {"log": [interrupt("first"), interrupt("second")]})
    for given, asked in [({"log": []}, "first"), (Command(resume="a"), "second")]:
        assert line(cold(saver), inner=inner).invoke(given, thread())["__interrupt__"][0].value == asked
    graph = line(cold(saver), inner=inner)
    assert graph.get_state(thread(), subgraphs=True).tasks[0].state.next == ("ask",)
    assert graph.invoke(Command(resume="b"), thread()) == {"log": ["a", "b"]}


def test_twelve_sent_tasks_keep_their_order_and_only_the_interrupted_one_runs_again(saver):
    ran = []

    def work(number):
        ran.append(number)
        if ran.count(11) == 1 and number == 11:
            interrupt("not yet")
        return {"log": [number]}

    builder = StateGraph(Log).add_node(work)
    builder.add_conditional_edges(START, lambda _: [Send("work", number) for number in range(12)])
    builder.compile(checkpointer=cold(saver)).invoke({"log": []}, thread())
    assert builder.compile(checkpointer=cold(saver)).invoke(None, thread()) == {"log": list(range(12))}
    assert sorted(ran) == [*range(12), 11]


def test_twelve_writes_of_one_task_come_back_in_numeric_order(checkpointer):
    config = checkpointer.put(thread(), empty_checkpoint(), {}, {})
    checkpointer.put_writes(config, [("log", number) for number in range(12)], "task")
    assert [value for *_, value in checkpointer.get_tuple(config).pending_writes] == list(range(12))


def test_the_functional_api_does_not_repeat_a_finished_task(saver):
    ran = []

    @task
    def fetch():
        ran.append("fetch")
        return 2

    def flow(number):
        return fetch().result() * number * interrupt("times?")

    entrypoint(cold(saver))(flow).invoke(3, thread())
    assert (entrypoint(cold(saver))(flow).invoke(Command(resume=7), thread()), ran) == (42, ["fetch"])


def test_async_chats_share_one_checkpointer(checkpointer):
    graph = chat(checkpointer)

    async def converse(name):
        for _ in range(2):
            await graph.ainvoke({"messages": [HumanMessage(name)]}, thread(name))
        return [texts(state.values)[::2] async for state in graph.aget_state_history(thread(name), limit=1)]

    async def together():
        return await asyncio.gather(*map(converse, names))

    names = ["a", "a#", "a/b", "it's 100%"]
    assert asyncio.run(together()) == [[[name, name]] for name in names]
    assert {saved.config["configurable"]["thread_id"] for saved in checkpointer.list(None)} == set(names)


def test_list_pages_and_filters_across_whole_checkpoints_and_patches(checkpointer):
    for turn in range(3):
        talk(chat(checkpointer), 1, thread() | {"metadata": {"it's": turn}}, start=turn)
    steps, before = [], None
    while page := list(checkpointer.list(thread(), before=before, limit=4)):
        steps, before = [*steps, [saved.metadata["step"] for saved in page]], page[-1].config
    assert steps == [[7, 6, 5, 4], [3, 2, 1, 0], [-1]]
    assert [saved.metadata["step"] for saved in checkpointer.list(thread(), filter={"it's": 0}, limit=2)] == [1, 0]


def test_a_large_value_is_stored_apart_once_and_deleted_with_its_thread(saver, checkpointer):
    large = random.Random(1).randbytes(600_000)
    nodes = {"fetch": lambda _: {"log": [large]}, "note": lambda _: {"log": ["a"]}, "end": lambda _: {"log": ["b"]}}
    line(checkpointer, **nodes).invoke({"log": []}, thread())
    assert line(cold(saver), **nodes).get_state(thread()).values == {"log": [large, "a", "b"]}
    assert len(payload_keys(saver)) == 2  # the task's writes, and the first checkpoint that holds them
    checkpointer.delete_thread("t")
    assert payload_keys(saver) == saver.list_checkpoints("t") == []


@pytest.mark.parametrize("channel", CHANNELS.values(), ids=CHANNELS)
def test_storage_grows_with_what_changed(local, channel):
    graph = chat(LangGraphSaver(local), channel())
    talk(graph, 10)
    short = stored_bytes(local)
    talk(graph, 50, start=10)
    assert stored_bytes(local) < 9 * short  # storing each state whole would take 36 times as much
    assert texts(chat(cold(local), channel()).get_state(thread()).values) == said(60)


def test_each_put_is_one_write_and_a_cold_read_is_two_queries(request):
    saver = new_store("dynamodb", request)
    graph = chat(LangGraphSaver(saver))
    talk(graph, 5)
    with counting_requests(saver) as turn:
        talk(graph, 1, start=5)
    with counting_requests(saver) as read:
        chat(cold(saver)).get_state(thread())
    assert (turn["PutItem"], turn.keys(), read) == (5, {"PutItem", "Query"}, {"Query": 2})


def test_a_checkpoint_is_written_once(saver, checkpointer):
    checkpoint = empty_checkpoint() | {"channel_values": {"a": 1}}
    config = checkpointer.put(thread(), checkpoint, {}, {})
    assert cold(saver).put(thread(), checkpoint, {}, {}) == config
    with pytest.raises(CheckpointConflict):
        checkpointer.put(thread(), checkpoint | {"channel_values": {"a": 2}}, {}, {})
    assert checkpointer.get(config)["channel_values"] == {"a": 1}


@pytest.mark.parametrize("channel", CHANNELS.values(), ids=CHANNELS)
def test_threads_move_over_from_another_saver_and_catch_up(local, channel):
    old, new = chat(InMemorySaver(), channel()), chat(LangGraphSaver(local), channel())
    talk(old, 5)
    assert new.checkpointer.import_threads(old.checkpointer) == 15
    talk(old, 1, start=5)
    assert new.checkpointer.import_threads(old.checkpointer, ["t"]) == 3
    assert transcripts(new) == transcripts(old)
    new.checkpointer.prune(["t"])
    assert [message.content for message in talk(new, 1, start=6)] == said(7)


def test_an_interrupted_thread_moves_over_from_sqlite_saver_and_resumes(saver, checkpointer):
    with closing(sqlite3.connect(":memory:", check_same_thread=False)) as connection:
        decision(old := SqliteSaver(connection)).invoke({"results": []}, thread())
        checkpointer.import_threads(old)
        expected = decision(old).invoke(Command(resume=True), thread())
    assert decision(cold(saver)).invoke(Command(resume=True), thread()) == expected


def test_a_thread_moves_over_from_dynamodb_saver(request):
    saver = new_store("dynamodb", request)
    old = DynamoDBSaver(new_store("dynamodb", request).store.backend.table)  # its keys are PK and SK too
    talk(chat(old), 2)
    assert LangGraphSaver(saver).import_threads(old, ["t"]) == 6
    assert [message.content for message in talk(chat(cold(saver)), 1, start=2)] == said(3)
    assert transcripts(chat(cold(saver)))[3:] == transcripts(chat(old))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda _: LangGraphSaver("sqlite:///runs.db"), "from_url"),
        (lambda checkpointer: checkpointer.get_tuple({}), "needs a thread"),
        (lambda checkpointer: checkpointer.get_tuple(thread("x" * 201)), "1 to 200"),
        (lambda checkpointer: checkpointer.prune("thread"), "list of ids"),
        (lambda checkpointer: checkpointer.prune(["t"], strategy="oldest"), "keep_latest"),
    ],
)
def test_a_bad_call_is_refused(local, call, message):
    with pytest.raises(BadInput, match=message):
        call(LangGraphSaver(local))
