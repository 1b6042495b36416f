"""300 trivial waves in a row on SQLite, beside the same steps in LangGraph and beside bare commits.

All three use WAL with `synchronous=FULL`, and each step's result is on disk before the next step begins.
"""

import os
import sqlite3
import statistics
import sys
import tempfile
import time
from contextlib import closing
from itertools import pairwise
from pathlib import Path
from typing import TypedDict

from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import END, START, StateGraph

from skymarshal.checkpoint import CheckpointSaver
from skymarshal.workflow import Runner, Task, Wave, Workflow

STEPS = 300
REPEATS = 7


class Count(TypedDict):
    n: int


def skymarshal(path, steps=STEPS):
    def add_one(before):
        return Task(lambda ctx: {"n": (ctx.results[before]["add"] if before else ctx.input)["n"] + 1}, name="add")

    names = [f"step{number}" for number in range(steps)]
    flow = Workflow("count", [Wave(name, [add_one(before)]) for before, name in pairwise([None, *names])])
    with CheckpointSaver.from_url(f"sqlite:///{path}") as saver:
        began = time.perf_counter()
        run = Runner(flow, saver).start({"n": 0})
        seconds = time.perf_counter() - began
        assert (run.status, run.results[names[-1]]["add"]) == ("completed", {"n": steps})
    return seconds / steps


def langgraph(path):
    graph, names = StateGraph(Count), [f"step{number}" for number in range(STEPS)]
    for name in names:
        graph.add_node(name, lambda state: {"n": state["n"] + 1})
    for before, after in pairwise([START, *names, END]):
        graph.add_edge(before, after)
    with closing(_database(path)) as database:
        saver = SqliteSaver(database)
        saver.setup()
        return _invoke(graph.compile(checkpointer=saver))


def langgraph_loop(path):
    """The same steps as one node in a loop, which spares LangGraph a version of 300 channels in each checkpoint."""
    graph = StateGraph(Count).add_node("add", lambda state: {"n": state["n"] + 1}).add_edge(START, "add")
    graph.add_conditional_edges("add", lambda state: END if state["n"] == STEPS else "add")
    with closing(_database(path)) as database:
        saver = SqliteSaver(database)
        saver.setup()
        return _invoke(graph.compile(checkpointer=saver))


def bare_commit(path):
    with closing(_database(path)) as database:
        database.execute("CREATE TABLE steps (n)")
        began = time.perf_counter()
        for number in range(STEPS):
            with database:
                database.execute("INSERT INTO steps VALUES (?)", [number])
        return (time.perf_counter() - began) / STEPS


def _invoke(compiled):
    config = {"configurable": {"thread_id": "t"}, "recursion_limit": STEPS + 10}
    began = time.perf_counter()
    assert compiled.invoke({"n": 0}, config, durability="sync") == {"n": STEPS}
    return (time.perf_counter() - began) / STEPS


def _database(path):
    database = sqlite3.connect(path, check_same_thread=False)
    database.executescript("PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL")
    return database


def main():
    contenders = {
        "SkyMarshal, 300 waves, sealed": skymarshal,
        "SkyMarshal, 3,000 waves, sealed": lambda path: skymarshal(path, 10 * STEPS),
        "LangGraph SqliteSaver, 300 nodes": langgraph,
        "LangGraph SqliteSaver, one node 300 times": langgraph_loop,
        "A bare SQLite commit": bare_commit,
    }
    times = {name: [] for name in contenders}
    with tempfile.TemporaryDirectory() as folder:
        os.environ["SKYMARSHAL_HOME"] = folder
        for repeat in range(REPEATS):  # in turns, so that a busy moment falls on all alike
            for number, (name, run) in enumerate(contenders.items()):
                times[name].append(run(Path(folder, f"{number}-{repeat}.db")) * 1000)
    ours, _, chain, loop, _ = medians = [statistics.median(found) for found in times.values()]
    for (name, found), median in zip(times.items(), medians, strict=True):
        print(f"{name:44}{median:6.2f} ms a step (median of {REPEATS}; best {min(found):.2f})")
    met = ours < min(chain, loop)
    print(f"Target: less time than LangGraph, in either form: {'met' if met else 'MISSED'}")
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
