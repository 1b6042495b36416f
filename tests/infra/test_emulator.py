"""The launcher, and deploying to it without the CDK's command line."""

import json
import socket

import pytest
from aws_cdk import CfnOutput, CfnResource, Duration, Stack
from aws_cdk import aws_lambda as lambda_

from skymarshal.checkpoint import CheckpointSaver
from skymarshal.errors import Refused, Unavailable
from skymarshal_cli.local.emulator import Emulator, free_port, port_in_use
from skymarshal_infra import CheckpointStore
from skymarshal_infra.function import Function
from tests.support.emulator import deploy_app, emulator_app, running_emulator


def test_it_is_found_again_keeps_its_data_over_a_restart_and_leaves_nothing_running(tmp_path):
    with running_emulator(tmp_path, persist=True) as emulator:
        emulator.client("s3").create_bucket(Bucket="kept")
        assert Emulator.find(tmp_path).port == emulator.port
        with pytest.raises(Refused, match="already runs"):
            Emulator(tmp_path, free_port()).start()
        emulator.restart()
        assert [bucket["Name"] for bucket in emulator.client("s3").list_buckets()["Buckets"]] == ["kept"]
    assert Emulator.find(tmp_path) is None
    assert not port_in_use(emulator.port)
    assert not (tmp_path / "tmp").exists()


def test_a_port_in_use_is_refused(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as server, pytest.raises(Refused, match="is in use"):
        Emulator(tmp_path, server.getsockname()[1]).start()


def test_a_process_id_left_over_from_before_a_reboot_is_not_taken_for_the_emulator(tmp_path):
    (tmp_path / "running").write_text("4194000 4566")
    assert Emulator.find(tmp_path) is None


def test_a_second_deploy_with_a_changed_layer_runs_the_new_code(emulator, tmp_path):
    def deploy_and_call(answer):
        layer = tmp_path / f"layer-{answer}"
        (layer / "python").mkdir(parents=True)
        (layer / "python/probe.py").write_text(f"def handler(event, context): return {answer}")
        app = emulator_app(tmp_path / f"out-{answer}")
        stack = Stack(app, "ChangedLayer")
        extra = lambda_.LayerVersion(stack, "Extra", code=lambda_.Code.from_asset(str(layer)))
        function = Function(stack, "Probe", handler="probe.handler", timeout=Duration.seconds(30), layers=[extra])
        CfnOutput(stack, "Name", value=function.function_name)
        name = deploy_app(app, emulator)["Name"]
        return json.load(emulator.client("lambda").invoke(FunctionName=name)["Payload"])

    assert [deploy_and_call(1), deploy_and_call(2)] == [1, 2]


def test_the_store_construct_alone_gives_a_working_saver_with_expiry(on_emulator, tmp_path):
    app = emulator_app(tmp_path)
    stack = Stack(app, "StoreAlone")
    store = CheckpointStore(stack, "Store", ttl_days=30, payload_threshold=100)
    for name, value in store.environment.items():
        CfnOutput(stack, name.replace("_", "0"), value=value)
    environment = {name.replace("0", "_"): value for name, value in deploy_app(app, on_emulator).items()}

    saver = CheckpointSaver.from_env(environment)
    saver.save_checkpoint("t1", "draft", {"bytes": bytes(range(256))})
    assert saver.load_checkpoint("t1").state == {"bytes": bytes(range(256))}
    table, bucket = environment["CHECKPOINT_TABLE_NAME"], environment["CHECKPOINT_S3_BUCKET"]
    assert on_emulator.client("s3").list_objects_v2(Bucket=bucket)["KeyCount"] == 1
    ttl = on_emulator.client("dynamodb").describe_time_to_live(TableName=table)["TimeToLiveDescription"]
    assert ttl == {"TimeToLiveStatus": "ENABLED", "AttributeName": "ttl"}
    rules = on_emulator.client("s3").get_bucket_lifecycle_configuration(Bucket=bucket)["Rules"]
    assert [rule["Expiration"]["Days"] for rule in rules] == [37]


def test_a_failed_deploy_names_the_resource_and_can_be_tried_again(emulator, tmp_path):
    def deploy(kind):
        app = emulator_app(tmp_path / kind)
        stack = Stack(app, "FailsFirst")
        CfnResource(stack, "Culprit", type=kind)
        return deploy_app(app, emulator)

    with pytest.raises(Unavailable, match=r"FailsFirst did not deploy.*Archive"):
        deploy("AWS::Events::Archive")
    assert deploy("AWS::SQS::Queue") == {}
