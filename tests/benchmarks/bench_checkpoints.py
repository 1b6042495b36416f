"""The checkpoint store's requests, time and memory, each beside its floor and its target. All states are generated."""

import io
import os
import random
import resource
import sqlite3
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from skymarshal.checkpoint import CheckpointSaver, ThreadManager
from skymarshal.checkpoint.audit import export_json
from tests.support.emulator import pointed_at, running_emulator
from tests.support.stores import counting_requests

MB = 10**6
STATE = {"flights": [{"flight": f"FL{n}", "tail": f"N{n}AT", "delay": n * 7 % 90} for n in range(12)], "cost": 1234.5}
METADATA = {"phase": 1, "agent": "network", "round": 1, "status": "complete"}

missed = []


def report(what, figure, limit=None, unit="", beside=""):
    met = limit is None or figure <= limit
    target = "" if limit is None else f"target <= {limit:g}{'' if met else '  MISSED'}"
    print(f"{what:<58}{figure:>8.3g} {unit:<9}{target:<24}{beside}", flush=True)
    if not met:
        missed.append(what)


def seconds(call, *arguments, **options):
    start = time.perf_counter()
    call(*arguments, **options)
    return time.perf_counter() - start


def requests(saver, call, *arguments):
    with counting_requests(saver) as counts:
        call(*arguments)
    return counts.total()


def small_saves(saver):
    table, client = saver.store.backend.table, saver.store.backend.client
    saver.save_checkpoint("small", "first", STATE, METADATA)
    report("Small save", requests(saver, saver.save_checkpoint, "small", "second", STATE, METADATA), 1, "requests")
    report("Load by id", requests(saver, saver.load_checkpoint, "small", "second"), 1, "requests")
    item = client.get_item(TableName=table, Key={"PK": {"S": "run#small"}, "SK": {"S": "second"}})["Item"]
    ours, raw = [], []
    for number in range(1000):  # in turns, so that both meet the same noise
        ours.append(seconds(saver.save_checkpoint, "small", f"{number:06}", STATE, METADATA))
        same_bytes = item | {"PK": {"S": "run#plain"}, "SK": {"S": f"{number:06}"}}
        raw.append(seconds(client.put_item, TableName=table, Item=same_bytes))
    ours, raw = statistics.median(ours), statistics.median(raw)
    report("Small save / raw PutItem", ours / raw, 1.3, "times", f"{ours * 1000:.2f} ms / {raw * 1000:.2f} ms")


def sqlite_saves(folder):
    saver, floor = CheckpointSaver.from_url(f"sqlite:///{folder}/small.db"), sqlite3.connect(folder / "floor.db")
    floor.executescript("PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL; CREATE TABLE t (k TEXT PRIMARY KEY, v BLOB)")
    floor.isolation_level, parent = None, saver.save_checkpoint("t", "first", STATE, METADATA)
    synced, unsynced, bare = [], [], []
    for number in range(2000):
        synced.append(seconds(saver.save_checkpoint, "t", f"a{number}", STATE, METADATA, parents=[parent]))
        bare.append(seconds(floor.execute, "INSERT INTO t VALUES (?, ?)", (f"a{number}", bytes(400))))
    for number in range(2000):
        unsynced.append(
            seconds(saver.save_checkpoint, "t", f"b{number}", STATE, METADATA, parents=[parent], sync=False)
        )
    synced, unsynced, bare = (statistics.median(each) * 1000 for each in (synced, unsynced, bare))
    report("SQLite: small save", synced, None, "ms", f"a bare commit: {bare:.3f} ms")
    report("SQLite: small save without the flush to disk", unsynced, None, "ms")


def long_threads(name, saver, short):
    """Ten short threads and one long one are written in turns, so that the long one has no quieter minute."""
    writing, exporting, threads = {"short": 0.0, "long": 0.0}, {"short": [], "long": []}, ThreadManager(saver)
    for number in range(10 * short):
        for kind, thread_id in (("short", f"short{number // short}"), ("long", "long")):
            writing[kind] += seconds(saver.save_checkpoint, thread_id, str(number), STATE, METADATA)
    for number in range(3):
        for kind, thread_id in (("short", f"short{number}"), ("long", "long")):
            threads.complete(thread_id)
            exporting[kind].append(seconds(export_json, saver, thread_id, io.BytesIO()))
    figures = {"write": (writing["long"], writing["short"] / 10), "export": map(min, reversed(exporting.values()))}
    for verb, (long, brief) in figures.items():
        what = f"{name}: {verb} {10 * short:,} checkpoints / {short:,}"
        report(what, long / brief, 12, "times", f"{long:.2f} s / {brief:.3f} s")


def inbox(saver):
    threads = ThreadManager(saver)
    threads.update(threads.create(), status="awaiting_approval")
    for closed in (10, 490):
        for _ in range(closed):
            threads.complete(threads.create())
        yield requests(saver, threads.list, "awaiting_approval")


def large_state(shape):
    rng = random.Random(1)
    if shape == "bytes":
        return os.urandom(100 * MB)
    if shape == "text":
        return [rng.randbytes(5000).hex() for _ in range(10_000)]
    return [{"id": number, "note": f"Zürich {rng.randbytes(238).hex()}"} for number in range(200_000)]


def resident():
    """Now and at its peak, in MB. Linux alone reports the first, so elsewhere the peak stands for both."""
    if sys.platform != "linux":
        return [resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / MB] * 2
    status = dict(line.split(":", 1) for line in Path("/proc/self/status").read_text().splitlines())
    return [int(status[key].split()[0]) * 1024 / MB for key in ("VmRSS", "VmHWM")]


def measure_memory(url, shape, verb):
    """Runs in a process of its own. A load is measured against the size of the same state, built in another."""
    saver = CheckpointSaver.from_url(url)
    saver.save_checkpoint("warm-up", f"{shape} {verb}", os.urandom(400_000))
    empty, _ = resident()
    state = large_state(shape) if verb == "save" else None
    size = resident()[0] - empty
    took = seconds(saver.save_checkpoint, shape, "c", state) if state else seconds(saver.load_checkpoint, shape)
    print(resident()[1] - empty, size, took)


def large_states(name, saver):
    for shape in ("bytes", "text", "records"):
        size = 0
        for verb in ("save", "load"):
            output = subprocess.check_output([sys.executable, "-m", __spec__.name, saver.url, shape, verb])
            peak, built, took = map(float, output.split())
            size = max(size, built)
            beside = f"the state takes {size:.0f} MB; {took:.1f} s"
            report(f"{name}: {verb} 100 MB of {shape}, memory beyond it", peak - size, 150, "MB", beside)
        ThreadManager(saver).delete(shape)


def on_emulator(name):
    saver = CheckpointSaver.from_url(f"dynamodb://{name}?bucket={name}")
    saver.setup()
    return saver


def main():
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        os.environ["SKYMARSHAL_HOME"] = temporary
        sqlite_saves(folder)
        long_threads("SQLite", CheckpointSaver.from_url(f"sqlite:///{folder}/long.db"), 1000)
        large_states("SQLite", CheckpointSaver.from_url(f"sqlite:///{folder}/large.db"))
        with running_emulator(folder / "emulator") as emulator, pointed_at(emulator):
            small_saves(on_emulator("small"))
            few, many = inbox(on_emulator("inbox"))
            report("List waiting threads among 500 closed ones", many, few, "requests", f"among 10: {few}")
            saver = on_emulator("long")
            long_threads("DynamoDB", saver, 1000)
            report("The latest of 10,000 checkpoints", requests(saver, saver.load_checkpoint, "long"), 2, "requests")
            large_states("S3", on_emulator("large"))
    return f"Missed: {'; '.join(missed)}" if missed else 0


if __name__ == "__main__":
    sys.exit(measure_memory(*sys.argv[1:]) if sys.argv[1:] else main())
