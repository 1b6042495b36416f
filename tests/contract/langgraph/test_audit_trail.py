"""A graph's thread is a thread like any other: listed, exported, verified, copied and deleted."""

import io
import json

import pytest

from skymarshal.checkpoint import Retention, ThreadManager, upkeep
from skymarshal.checkpoint.audit import export_json, export_markdown, verify_export, verify_thread
from skymarshal.langgraph import LangGraphSaver
from tests.support.checkpoints import corrupt, ids_of
from tests.support.graphs import CHANNELS, chat, cold, said, talk, thread, transcripts
from tests.support.stores import new_store


def exported(saver, write=export_json, **filters):
    write(saver, "t", file := io.BytesIO(), **filters)
    return file.getvalue()


def last_checkpoint(export):
    return next(record for record in reversed(export["checkpoints"]) if record["name"] == "checkpoint")


def contents(state):
    return [message["value"]["content"] for message in state["values"]["messages"]]


@pytest.fixture
def sealed(local):
    talk(chat(LangGraphSaver(local)), 2)
    ThreadManager(local).complete("t")
    return local


def test_a_thread_is_listed_and_its_history_is_readable(saver, checkpointer):
    talk(chat(checkpointer), 2)
    assert [(each.thread_id, each.status) for each in ThreadManager(saver).list()] == [("t", "active")]
    history = saver.get_thread_history("t")
    checkpoints = [each for each in history if each.name == "checkpoint"]
    assert ([each.metadata["step"] for each in checkpoints], history.gaps) == ([-1, 0, 1, 2, 3, 4], ())
    assert contents(checkpoints[-1].state) == contents(saver.load_checkpoint("t", checkpoints[-1].id).state) == said(2)
    answers = [each.state["writes"][0]["value"][0] for each in saver.get_thread_history("t", agent="answer")]
    assert [answer["value"]["content"] for answer in answers] == said(2)[1::2]


def test_a_graph_shares_a_thread_with_other_checkpoints(saver, checkpointer):
    saver.save_checkpoint("t", "graph paper", 1)
    talk(chat(checkpointer), 1)
    saver.save_checkpoint("t", "last", 2)
    first = saver.page_checkpoints("t", limit=4)
    assert ids_of([*first, *saver.page_checkpoints("t", cursor=first.cursor)]) == ids_of(saver.list_checkpoints("t"))
    checkpointer.delete_thread("t")
    assert ids_of(saver.list_checkpoints("t")) == ["graph paper", "last"]


@pytest.mark.parametrize("channel", CHANNELS.values(), ids=CHANNELS)
def test_an_export_shows_full_states_and_verifies(local, channel):
    talk(chat(LangGraphSaver(local), channel()), 2)
    ThreadManager(local).complete("t")
    last = last_checkpoint(json.loads(exported(local)))["readable"]
    assert all(json.dumps(text) in json.dumps(last) for text in said(2))
    assert b"AIMessage" in exported(local, export_markdown)
    assert verify_thread(local, "t").checked == verify_export(exported(local), local.public_key()).checked == 10
    assert verify_export(exported(local), local.public_key()).ok
    assert verify_export(exported(local, agent="answer"), local.public_key()).ok


@pytest.mark.parametrize(
    "forge",
    [
        lambda record: record["readable"]["values"]["messages"].pop(),
        lambda record: record["readable"].update(values={"$bytes": "?"}),
        lambda record: record.update(readable=None),
        lambda record: record.pop("readable"),
    ],
)
def test_a_changed_readable_state_is_found(sealed, forge):
    export = json.loads(exported(sealed))
    forge(last_checkpoint(export))
    result = verify_export(json.dumps(export).encode(), sealed.public_key())
    assert [(each.kind, each.record) for each in result.problems] == [("changed", last_checkpoint(export)["id"])]


def test_a_record_of_no_graph_cannot_be_given_a_readable_state(local):
    local.save_checkpoint("t", "verdict", "reject")
    ThreadManager(local).complete("t")
    export = json.loads(exported(local))
    export["checkpoints"][0]["readable"] = "approve"
    assert not verify_export(json.dumps(export).encode(), local.public_key()).ok


def test_a_corrupt_patch_is_named_and_the_rest_is_still_exported(sealed):
    victim = [entry.id for entry in sealed.list_checkpoints("t") if entry.name == "checkpoint"][2]
    corrupt(sealed, "t", victim)
    for result in (verify_thread(sealed, "t"), verify_export(exported(sealed), sealed.public_key())):
        assert ([each.record for each in result.problems], result.checked) == ([victim], 9)


def test_a_sealed_thread_is_pruned_only_as_far_as_its_seal_can_follow(local):
    graph = chat(LangGraphSaver(local))
    talk(graph, 1)
    local.store.clock.advance(days=3)  # so that the second turn starts a chain of its own
    talk(graph, 1, start=1)
    ThreadManager(local).complete("t")
    upkeep.prune(local, "t", Retention(keep_latest=True))
    result = verify_thread(local, "t")
    assert (result.ok, len(result.lost), result.unsealed) == (True, 5, [])
    assert transcripts(graph) == [said(2), said(2)[:3], said(1)]


def test_a_pruned_thread_can_be_sealed(local):
    talk(chat(checkpointer := LangGraphSaver(local)), 2)
    checkpointer.prune(["t"])
    ThreadManager(local).complete("t")
    assert verify_export(exported(local), local.public_key()).ok


def test_a_thread_goes_on_in_the_store_that_it_was_copied_to(saver, local):
    talk(graph := chat(LangGraphSaver(local)), 1)
    upkeep.copy_thread(local, saver, "t")
    talk(graph, 1, start=1)
    graph.checkpointer.prune(["t"])
    upkeep.copy_thread(local, saver, "t")
    talk(chat(cold(saver)), 1, start=2)
    assert transcripts(chat(cold(saver)))[0] == said(3)


def test_deleting_a_thread_either_way_leaves_nothing(request):
    saver = new_store("memory", request)
    checkpointer = LangGraphSaver(saver)
    for delete in (checkpointer.delete_thread, ThreadManager(saver).delete):
        talk(chat(checkpointer), 1)
        delete("t")
        assert checkpointer.get_tuple(thread()) is None
        assert not any([saver.list_checkpoints("t"), ThreadManager(saver).list()])
