"""A workflow that retries, goes back and needs two votes is killed before and after each write and outgoing call."""

import os
import random
import signal
from collections import Counter
from contextlib import suppress
from itertools import count
from pathlib import Path

import pytest

from skymarshal import aws
from skymarshal.checkpoint import CheckpointSaver, ThreadManager
from skymarshal.checkpoint.audit import verify_thread
from skymarshal.workflow import Approval, GoBack, Question, Runner, StepFunctions, Task, Wave, Workflow
from tests.support.chaos import WHOLE_MATRIX
from tests.support.fake_states import ARN, FakeStates
from tests.support.workflows import Killed

WRITES = ("insert", "swap", "overwrite", "delete")
EXPECTED = {"assess": {"a": 1, "b": "second try"}, "revise": {"a": 2}, "apply": {"apply": ["big", 2]}}


class Fuse:
    """Counts the moments before and after each wrapped call, and dies at one of them."""

    def __init__(self, at=None, die=None):
        self.at, self.die, self.moments, self.inside = at, die or self._raise, count(), False

    def wrap(self, fn):
        def wrapped(*arguments, **options):
            if self.inside:  # one atomic write of the memory store may call another
                return fn(*arguments, **options)
            self._tick()
            self.inside = True
            try:
                answer = fn(*arguments, **options)
            finally:
                self.inside = False
            self._tick()
            return answer

        return wrapped

    def guard(self, target, names):
        for name in names:
            setattr(target, name, self.wrap(getattr(target, name)))

    def _tick(self):
        if next(self.moments) == self.at:
            self.die()

    def _raise(self):
        raise Killed


def story(saver, record):
    """`record(line)` is the outside world. Each task says if it finds that it has a result already."""

    def task(name, fn):
        def run(ctx):
            done = saver.load_checkpoint("t", f"{ctx.wave}/{ctx.task}/{ctx.round}/complete")
            record("repeated" if done else f"ran {ctx.wave}/{ctx.task}/{ctx.round} {ctx.idempotency_key}")
            return fn(ctx)

        return Task(run, name=name, backoff=0)

    def remember(ctx):
        ctx.memory[ctx.wave] = True
        ctx.save_memory()
        return len(ctx.memory)

    def flaky(ctx):
        return "second try" if ctx.attempt > 1 else 1 / 0

    def apply(ctx):
        verdict = ctx.results["gate"]
        return [verdict["option"], len(verdict["approvers"])] if len(ctx.notes) > 1 else GoBack("revise", "stale")

    steps = [
        Wave("assess", [task("a", remember), task("b", flaky)], phase=1),
        Wave("revise", [task("a", remember)], phase=2),
        Approval("gate", question=lambda ctx: Question(options={"big": 2})),
        Wave("apply", [task("apply", apply)]),
    ]
    return Workflow(
        "story", steps, notify=lambda notice: record(f"told {notice.request.round} {notice.id}"), concurrency=1
    )


def act(runner):
    """What the people do next. Nobody resumes anything by hand."""
    runner.submit({"n": 1}, thread_id="t")
    if request := runner.get("t").pending:
        if request.round == 1:
            runner.retry("t", phase=2)
        else:
            runner.approve("t", approver="two" if request.votes else "one")


def see_through(runner, between=lambda: None):
    for _ in range(12):
        with suppress(Killed):
            act(runner)
        with suppress(Killed):
            between()
            runner.resume_all()
        if (thread := ThreadManager(runner.saver).get("t")) and thread.closed:
            return


def check(runner, lines):
    run = runner.get("t")
    assert (run.status, run.error, run.round) == ("completed", None, 3)
    assert {wave: run.results[wave] for wave in EXPECTED} == EXPECTED
    assert "repeated" not in lines
    # However often something was cut off and done again, it kept its idempotency key or its notice id.
    assert set(Counter(line.rpartition(" ")[0] for line in set(lines)).values()) == {1}
    assert {"told 1", "told 2", "told 3"} <= {line.rpartition(" ")[0] for line in lines}
    verification = verify_thread(runner.saver, "t")
    assert (verification.ok, list(verification.unsealed)) == (True, [])


def disturbed(engine, at, monkeypatch):
    fuse, lines, saver = Fuse(at), [], CheckpointSaver.from_url("memory://")
    fuse.guard(saver.store.backend, WRITES)
    flow = story(saver, fuse.wrap(lines.append))
    if engine == "in process":
        see_through(runner := Runner(flow, saver))
    else:
        states = FakeStates(flow, saver, retry=engine != "execution fails", twice=engine == "every step twice")
        fuse.guard(states, ["start_execution", "send_task_success"])
        monkeypatch.setattr(aws, "client", lambda service: states)
        see_through(runner := Runner(flow, saver, StepFunctions(ARN, grace=0)), states.drain)
    fuse.at = None
    check(runner, lines)
    return next(fuse.moments)


def sample(moments, size):
    return range(moments) if WHOLE_MATRIX else random.Random(4).sample(range(moments), size)


@pytest.mark.parametrize("engine", ["in process", "step is retried", "execution fails", "every step twice"])
def test_a_kill_at_any_moment_changes_nothing(engine, monkeypatch):
    moments = disturbed(engine, None, monkeypatch)
    assert moments > 100
    print(moments, "moments")
    for at in sample(moments, 25):
        print("killed at", at)
        disturbed(engine, at, monkeypatch)


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_real_sigkill_changes_nothing(tmp_path):
    def life(folder, at):
        def record(line):
            with Path(folder, "lines").open("a") as file:
                print(line, file=file)

        fuse = Fuse(at, lambda: os.kill(os.getpid(), signal.SIGKILL))
        with CheckpointSaver.from_url(f"sqlite:///{folder}/store.db") as saver:
            fuse.guard(saver.store.backend, WRITES)
            see_through(runner := Runner(story(saver, fuse.wrap(record)), saver))
            check(runner, Path(folder, "lines").read_text().splitlines())
        return next(fuse.moments)

    (tmp_path / "calm").mkdir()
    for at in sample(life(tmp_path / "calm", None), 12):
        (folder := tmp_path / str(at)).mkdir()
        if (child := os.fork()) == 0:
            try:
                life(folder, at)
            finally:
                os._exit(0)
        assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == -signal.SIGKILL
        life(folder, None)
