import io
import os
import sys
from dataclasses import dataclass

import msgspec
import pytest
from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage
from langgraph.checkpoint.base import empty_checkpoint
from langgraph.checkpoint.serde.encrypted import EncryptedSerializer
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer

from skymarshal.checkpoint import Misconfigured, Retention, upkeep
from skymarshal.checkpoint.audit import export_json
from skymarshal.checkpoint.graphs import patches
from skymarshal.langgraph import LangGraphSaver
from skymarshal.langgraph.messages import MessageCache
from tests.support.graphs import CHANNELS, chat, cold, said, talk, thread, transcripts


class Aes:
    def __init__(self, key=bytes(32)):
        self.aes = AESGCM(key)

    def encrypt(self, plaintext):
        nonce = os.urandom(12)
        return "aes", nonce + self.aes.encrypt(nonce, plaintext, None)

    def decrypt(self, _name, ciphertext):
        return self.aes.decrypt(ciphertext[:12], ciphertext[12:], None)


@dataclass
class Gate:
    name: str


def holding(value):
    return empty_checkpoint() | {"channel_values": {"value": value}}


@pytest.mark.parametrize("channel", CHANNELS.values(), ids=CHANNELS)
def test_an_encrypted_thread_is_as_small_as_a_plain_one_and_unreadable_without_its_key(local, channel):
    talk(chat(cold(local, serde=EncryptedSerializer(Aes())), channel()), 10)
    talk(chat(cold(local), channel()), 10, thread("plain"))
    assert transcripts(chat(cold(local, serde=EncryptedSerializer(Aes())), channel()))[0] == said(10)
    secret, plain = (sum(entry.size for entry in local.list_checkpoints(name)) for name in ("t", "plain"))
    assert secret < 1.15 * plain
    for record in local.get_thread_history("t"):
        with pytest.raises(ValueError, match="cannot be applied"):
            patches.apply({}, record.state)
    export_json(local, "t", exported := io.BytesIO())
    assert said(1)[1][:20].encode() not in exported.getvalue()
    with pytest.raises(Misconfigured, match="encrypted"):
        cold(local).get_tuple(thread())
    with pytest.raises(InvalidTag):
        cold(local, serde=EncryptedSerializer(Aes(b"another key, 16."))).get_tuple(thread())


def test_pruning_without_the_key_keeps_the_bases_and_with_it_takes_them(saver):
    graph = chat(cold(saver, serde=EncryptedSerializer(Aes())))
    talk(graph, 2)
    assert upkeep.prune(saver, "t", Retention(keep_latest=True)).checkpoints == {}
    graph.checkpointer.prune(["t"])
    assert transcripts(graph) == [said(2)]
    assert [entry.metadata["cipher"] for entry in saver.list_checkpoints("t")] == ["aes"]


def test_turning_encryption_on_keeps_a_thread_going(local):
    talk(chat(cold(local)), 1)
    talk(chat(cold(local, serde=EncryptedSerializer(Aes()))), 1, start=1)
    assert transcripts(chat(cold(local, serde=EncryptedSerializer(Aes()))))[0] == said(2)


def test_a_class_is_built_only_if_it_is_allowed(local):
    config = LangGraphSaver(local).put(thread(), holding(Gate("B7")), {}, {})
    allowing = cold(local, serde=JsonPlusSerializer(allowed_msgpack_modules=[Gate]))
    assert cold(local).get(config)["channel_values"] == {"value": {"name": "B7"}}
    assert allowing.get(config)["channel_values"] == {"value": Gate("B7")}


@pytest.mark.parametrize("code", range(7))
def test_stored_bytes_never_choose_what_is_imported(local, code):
    class Forging(JsonPlusSerializer):
        def dumps_typed(self, value):
            call = msgspec.msgpack.Ext(code, msgspec.msgpack.encode(["this", "s", {}, "upper"]))
            return ("msgpack", msgspec.msgpack.encode(call)) if value == "forged" else super().dumps_typed(value)

    config = LangGraphSaver(local, serde=Forging()).put(thread(), holding("forged"), {}, {})
    cold(local).get(config)
    export_json(local, "t", io.BytesIO())
    assert "this" not in sys.modules


def test_remembered_messages_give_the_serializers_own_bytes_however_they_are_changed_in_place():
    serde, cache = JsonPlusSerializer(), MessageCache()
    answer = AIMessage("b", id="2", additional_kwargs={"seats": [1]})
    messages = [HumanMessage("a", id="1"), answer, ToolMessage("c", id="3", tool_call_id="x", artifact=Gate("B7"))]
    changes = [
        lambda: None,
        lambda: setattr(answer, "content", "B"),
        lambda: answer.additional_kwargs["seats"].append(2),
        lambda: answer.additional_kwargs.update(seats=[True, 2.0]),
        lambda: setattr(answer, "extra", 1),
        lambda: answer.additional_kwargs.update(gate=Gate("A1")),
        lambda: setattr(answer.additional_kwargs["gate"], "name", "A2"),
        lambda: setattr(messages[2].artifact, "name", "B8"),
        lambda: messages.extend([{"role": "user"}, *[messages[0]] * 20]),
        lambda: messages.extend([None, b"bytes"]),
    ]
    for change in changes:
        change()
        assert cache.dumps_typed(serde, messages) == serde.dumps_typed(messages)
