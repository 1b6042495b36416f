"""A real process is killed after each of its writes in turn."""

import json
import operator
import os
import signal
import subprocess
import sys
import threading
import time
from itertools import count
from pathlib import Path
from typing import Annotated, TypedDict

import pytest
from langgraph.channels.delta import DeltaChannel
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, StateGraph

from skymarshal.checkpoint import CheckpointSaver, Retention, upkeep
from skymarshal.checkpoint.graphs.reading import thread_steps
from skymarshal.langgraph import LangGraphSaver
from tests.support.graphs import chat, cold, extend, said, talk, thread, transcripts
from tests.support.stores import new_store

START_STATE = {"log": ["start"], "total": 0}
NODES = ["quick", "slow", "other", "join"]


class State(TypedDict):
    log: Annotated[list, operator.add]
    total: Annotated[int, operator.add]
    delta: Annotated[list, DeltaChannel(extend)]


def fan_out(checkpointer, ran):
    """Three parallel nodes and a join, each of which writes three keys."""

    def node(name):
        def run(_state):
            ran.append(name)
            time.sleep(0.03 if name == "slow" else 0)
            return {"log": [name], "total": len(name), "delta": [name]}

        return run

    builder = StateGraph(State)
    for name in NODES:
        builder.add_node(name, node(name)).add_edge(NODES[:3] if name == "join" else START, name)
    return builder.compile(checkpointer=checkpointer)


def die_after(saver, writes):
    backend, counter, one_at_a_time = saver.store.backend, count(1), threading.RLock()

    def fatal(write):
        def counted(*arguments, **options):
            with one_at_a_time:
                result = write(*arguments, **options)
                if next(counter) == writes:
                    os.kill(os.getpid(), signal.SIGKILL)
                return result

        return counted

    for name in ("insert", "swap", "overwrite", "delete"):
        setattr(backend, name, fatal(getattr(backend, name)))


def victims(url, work):
    """Fork a process for each write that `work` makes, in a thread named after that write, until one survives."""
    saver = CheckpointSaver.from_url(url)
    saver.load_checkpoint("so that the client is made once")
    saver.store.backend.close()
    writes = 0
    while True:
        writes += 1
        if os.fork() == 0:
            if work == "prune":
                talk(chat(LangGraphSaver(saver)), 2, thread(str(writes)))
            die_after(saver, writes)
            if work == "prune":
                upkeep.prune(saver, str(writes), Retention(max_checkpoints=3))
            else:
                fan_out(LangGraphSaver(saver), []).invoke(START_STATE, thread(str(writes)), durability=work)
            os._exit(0)
        if (status := os.waitstatus_to_exitcode(os.wait()[1])) != -signal.SIGKILL:
            return {"killed": writes - 1, "status": status}


def killed_threads(saver, work):
    command = [sys.executable, "-m", "tests.contract.langgraph.test_kills", saver.url, work]
    outcome = json.loads(subprocess.check_output(command, cwd=Path(__file__).parents[3]))
    assert outcome["status"] == 0
    return [str(number + 1) for number in range(outcome["killed"])]


@pytest.mark.parametrize(("kind", "durability"), [("sqlite", "sync"), ("sqlite", "async"), ("dynamodb", "async")])
def test_a_graph_resumes_to_the_right_state_and_runs_no_saved_node_again(kind, durability, request):
    saver = new_store(kind, request)
    expected = fan_out(InMemorySaver(), []).invoke(START_STATE, thread())
    killed = killed_threads(saver, durability)
    assert len(killed) >= 10  # the thread's record, four checkpoints, and the writes of the input and of four nodes
    for thread_id in killed:
        # Unless durability is "sync", a node can finish before the checkpoint that it started from has landed.
        landed = [step for step in thread_steps(saver.store, thread_id) if step.saved or durability == "sync"]
        saved = {record.metadata.get("agent") for step in landed for record in step.tasks}
        graph = fan_out(cold(saver), ran := [])
        begun = graph.checkpointer.get_tuple(thread(thread_id))
        assert graph.invoke(None if begun else START_STATE, thread(thread_id)) == expected
        assert len(ran) == len(set(ran))
        assert not saved & set(ran)


def test_a_prune_that_is_cut_short_leaves_every_checkpoint_whole_and_can_be_finished(request):
    saver = new_store("sqlite", request)
    whole = [said(2)[:length] for length in (4, 3, 2, 2, 1, 0)]
    killed = killed_threads(saver, "prune")
    assert len(killed) == 4  # the note on the thread, the whole checkpoint, its patch, and the rest
    for thread_id in killed:
        assert transcripts(chat(cold(saver)), thread(thread_id)) in (whole, whole[:3])
        upkeep.prune(saver, thread_id, Retention(max_checkpoints=3))
        assert transcripts(chat(cold(saver)), thread(thread_id)) == whole[:3]
        assert sum(entry.name == "checkpoint" for entry in saver.list_checkpoints(thread_id)) == 3


if __name__ == "__main__":
    print(json.dumps(victims(*sys.argv[1:])))
