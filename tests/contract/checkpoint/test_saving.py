import enum
import math
import random
from collections import OrderedDict
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from skymarshal.checkpoint import CheckpointConflict, CorruptCheckpoint, ThreadManager, UnstorableValue
from skymarshal.errors import BadInput
from tests.support.checkpoints import corrupt, exactly, ids, ids_of, new_id, payload_keys, states, stored_row
from tests.support.stores import another_saver

KB = 1024
AWKWARD = [0.1, 1e-200, math.nan, -math.inf, -0.0, None, b"", "", 0, False, "a\x00b", "🛫", {(1, 2)}, 2**70, {1: 2}]


def noise(size):
    return random.Random(size).randbytes(size)


@given(ids, states, st.dictionaries(st.text(max_size=5), states, max_size=2))
def test_state_and_metadata_come_back_exactly(saver, checkpoint_id, state, metadata):
    thread_id = new_id()
    saved = saver.save_checkpoint(thread_id, checkpoint_id, state, metadata)
    loaded = saver.load_checkpoint(thread_id, checkpoint_id)
    assert (exactly(loaded.state), exactly(loaded.metadata)) == (exactly(state), exactly(metadata))
    assert (loaded.id, loaded.name, loaded.digest) == (checkpoint_id, checkpoint_id, saved.digest)
    assert loaded.timestamp == saved.timestamp


def test_awkward_values_come_back_unchanged_in_state_and_both_kinds_of_metadata(saver, threads):
    for number, value in enumerate(AWKWARD):
        threads.create(str(number), metadata={"value": value})
        saver.save_checkpoint(str(number), "c", value, {"value": value})
        loaded = saver.load_checkpoint(str(number))
        found = [loaded.state, loaded.metadata["value"], threads.get(str(number)).metadata["value"]]
        assert exactly(found) == exactly([value] * 3)


def test_what_cannot_be_kept_is_refused_by_name_and_leaves_nothing(saver, threads):
    colour = enum.StrEnum("Colour", ["red"])
    for value, named in [
        ("\ud800", "surrogate"),
        (colour.red, "Colour"),
        (OrderedDict(), "OrderedDict"),
        (1j, "complex"),
    ]:
        with pytest.raises(UnstorableValue, match=named):
            saver.save_checkpoint("t", "c", {"crew": [value]})
        with pytest.raises(UnstorableValue, match=f"metadata.*{named}"):
            saver.save_checkpoint("t", "c", 1, {"crew": value})
    assert saver.list_checkpoints("t") == []
    assert threads.get("t") is None


def test_nothing_saved_loads_as_none(saver):
    assert saver.load_checkpoint("t") is None
    assert saver.load_checkpoint("t", "c") is None
    assert saver.read_thread("t") == {}


def test_a_saved_state_is_not_shared_with_the_caller(saver):
    state = {"seats": [1]}
    saver.save_checkpoint("t", "c", state)
    state["seats"].append(2)
    saver.load_checkpoint("t").state["seats"].append(3)
    assert saver.load_checkpoint("t").state == {"seats": [1]}


@given(st.lists(st.tuples(st.sampled_from("ab"), st.sampled_from([0, 0.0, False, "0", (0,), [0]])), max_size=4))
def test_the_first_state_of_an_id_wins(saver, saves):
    thread_id, first = new_id(), {}
    for key, state in saves:
        if key not in first:
            first[key] = saver.save_checkpoint(thread_id, key, state)
        elif exactly(state) == exactly(first[key].state):
            assert saver.save_checkpoint(thread_id, key, state, {"attempt": 2}) == first[key]
        else:
            with pytest.raises(CheckpointConflict) as conflict:
                saver.save_checkpoint(thread_id, key, state)
            assert conflict.value.stored.digest == first[key].digest
    assert [entry.digest for entry in saver.read_thread(thread_id).values()] == [each.digest for each in first.values()]


def test_the_same_state_with_its_keys_in_another_order_is_the_same(saver):
    first = saver.save_checkpoint("t", "c", {"a": math.nan, "b": [{"c": 1, "d": 2}]})
    assert saver.save_checkpoint("t", "c", {"b": [{"d": 2, "c": 1}], "a": math.nan}).digest == first.digest


@given(st.lists(st.sampled_from("ab"), min_size=2, max_size=4))
def test_of_concurrent_writers_one_wins_each_id_and_the_rest_are_told_which(saver, keys):
    thread_id = new_id()

    def write(writer):
        try:
            return True, saver.save_checkpoint(thread_id, keys[writer], writer).state
        except CheckpointConflict as conflict:
            return False, conflict.stored.state

    with ThreadPoolExecutor(len(keys)) as pool:
        results = list(pool.map(write, range(len(keys))))
    stored = {key: entry.open().state for key, entry in saver.read_thread(thread_id).items()}
    assert results == [(stored[key] == writer, stored[key]) for writer, key in enumerate(keys)]


@given(st.integers(1900, 2100), st.booleans())
def test_a_state_goes_apart_by_its_stored_size_and_loads_the_same(saver, size, compressible):
    thread_id, state = new_id(), bytes(size * 10) if compressible else noise(size)
    another_saver(saver, payload_threshold=2000).save_checkpoint(thread_id, "c", state)
    apart = not stored_row(saver, thread_id, "c").body
    assert apart == (not compressible and size + 3 >= 2000)  # msgpack adds three bytes
    assert saver.load_checkpoint(thread_id, "c").state == state


@pytest.mark.parametrize(("size", "payloads"), [(349 * KB, 0), (351 * KB, 1), (401 * KB, 1), (5000 * KB, 1)])
def test_random_bytes_around_the_threshold_are_stored_whole(saver, size, payloads):
    saver.save_checkpoint("t", "c", noise(size))
    assert saver.load_checkpoint("t").state == noise(size)
    assert len(payload_keys(saver)) == payloads


def test_large_metadata_pushes_a_state_out_of_the_item_before_the_item_overflows(saver):
    saver.save_checkpoint("🛫" * 200, "🛬" * 200, noise(349 * KB), {"note": "x" * 60 * KB})
    assert saver.load_checkpoint("🛫" * 200).state == noise(349 * KB)
    assert len(payload_keys(saver)) == 1


def test_the_loser_of_a_large_save_leaves_no_payload_and_takes_none(saver):
    saver.save_checkpoint("t", "c", noise(400 * KB))
    saver.save_checkpoint("t", "c", noise(400 * KB))
    with pytest.raises(CheckpointConflict) as conflict:
        saver.save_checkpoint("t", "c", noise(401 * KB))
    assert conflict.value.stored.state == saver.load_checkpoint("t").state == noise(400 * KB)
    assert len(payload_keys(saver)) == 1


def test_ids_are_plain_text_and_threads_never_mix(saver, threads):
    texts = ["a", "a#", "a#b", "a/b", "a%", "a_", "'; --", "run#a", "approval#a", "../a", "a\x00", "A", " a", "é" * 200]
    for text in texts:
        saver.save_checkpoint(text, text, text, {"agent": text})
        saver.save_checkpoint("all", text, text, {"agent": text})
    for text in texts:
        assert [(each.id, each.state) for each in saver.get_thread_history(text)] == [(text, text)]
        assert ids_of(saver.list_checkpoints("all", agent=text)) == [text]
    assert {thread.thread_id for thread in threads.walk()} == {*texts, "all"}


@pytest.mark.parametrize("bad", ["", "x" * 201, 7, None, "\ud800"], ids=ascii)
def test_a_bad_id_is_refused(saver, bad):
    for call in (lambda: saver.save_checkpoint(bad, "c", 1), lambda: saver.save_checkpoint("t", bad, 1)):
        with pytest.raises(BadInput, match=" id"):
            call()


def test_a_child_never_precedes_its_parent_whatever_the_clocks_say(saver, clock):
    parent = saver.save_checkpoint("t", "parent", 1)
    slow = another_saver(saver, clock=lambda: clock() - 600)
    child = slow.save_checkpoint("t", "child", 2, parents=[parent], name="step")
    assert timedelta(0) < child.timestamp - parent.timestamp < timedelta(seconds=1)
    loaded = saver.load_checkpoint("t")
    assert (loaded.name, [(each.id, each.digest) for each in loaded.parents]) == ("step", [("parent", parent.digest)])


@pytest.mark.parametrize("part", ["head", "body"])
def test_a_corrupt_record_raises_and_hides_no_other(saver, part):
    for key in "abc":
        saver.save_checkpoint("t", key, {"key": key})
    corrupt(saver, "t", "b", part)
    entries = saver.read_thread("t")
    assert list(entries) == ["a", "b", "c"]
    assert entries["c"].open().state == {"key": "c"}
    again = lambda: saver.save_checkpoint("t", "b", {"key": "b"})  # noqa: E731
    for call in (
        entries["b"].open,
        lambda: saver.load_checkpoint("t", "b"),
        lambda: saver.get_thread_history("t"),
        again,
    ):
        with pytest.raises(CorruptCheckpoint, match="'b'"):
            call()


def test_a_header_is_read_without_its_payload(saver):
    saved = saver.save_checkpoint("t", "c", noise(400 * KB), {"agent": "cargo"})
    saver.store.backend.payloads.delete(*payload_keys(saver))
    entry = saver.read_thread("t")["c"]
    assert (entry.metadata, entry.digest) == ({"agent": "cargo"}, saved.digest)
    with pytest.raises(CorruptCheckpoint, match="payload is missing"):
        entry.open()


def test_approval_records_live_apart_and_join_the_history(saver):
    saver.save_checkpoint("t", "asked", 1)
    saver.save_checkpoint("t", "verdict", "approve", protected=True)
    saver.save_checkpoint("t", "verdict", "an agent's forgery")
    assert saver.load_checkpoint("t", "verdict", protected=True).state == "approve"
    assert list(saver.read_thread("t", protected=True)) == ["verdict"]
    assert [each.protected for each in saver.get_thread_history("t")] == [False, True, False]
    with pytest.raises(BadInput, match="seal"):
        saver.save_checkpoint("t", "seal-1", 1, protected=True)


def test_a_secret_is_replaceable_and_no_part_of_the_thread(saver, clock):
    saver.put_secret("t", "gate", "first")
    saver.put_secret("t", "gate", "second+/=")
    assert (saver.get_secret("t", "gate"), saver.get_secret("t2", "gate")) == ("second+/=", None)
    assert saver.list_checkpoints("t") == []
    assert ThreadManager(saver).get("t") is None
    saver.delete_secret("t", "gate")
    saver.delete_secret("t", "gate")
    assert saver.get_secret("t", "gate") is None
    saver.put_secret("t", "gate", "third")
    clock.advance(days=91)
    assert saver.get_secret("t", "gate") is None
