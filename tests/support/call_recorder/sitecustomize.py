"""On each test function's PYTHONPATH: notes which partitions it touches, for tests/support/partitions.py."""

import json
import os

import botocore.handlers

_IN_TRANSACTION = {"Put": "PutItem", "Update": "UpdateItem", "Delete": "DeleteItem", "Get": "GetItem"}


def _touched(operation, request):
    """Each action that IAM would check, with the part of the request that it is about."""
    if "TransactItems" in request:
        parts = [part for item in request["TransactItems"] for part in item.items()]
        return [(_IN_TRANSACTION.get(kind, "ConditionCheckItem"), part) for kind, part in parts]
    if "RequestItems" in request:
        return [
            (operation, {"TableName": table} | part)
            for table, asked in request["RequestItems"].items()
            for part in (
                [{"Key": key} for key in asked["Keys"]]
                if operation == "BatchGetItem"
                else [part for write in asked for part in write.values()]
            )
        ]
    return [(operation, request)]


def _partition(part):
    if conditions := part.get("KeyConditions"):
        return next(
            one["AttributeValueList"][0]["S"] for one in conditions.values() if one["ComparisonOperator"] == "EQ"
        )
    if condition := part.get("KeyConditionExpression"):
        return part["ExpressionAttributeValues"][condition.split("=")[1].split()[0]]["S"]
    return (part.get("Item") or part.get("Key") or {}).get("PK", {}).get("S")


def _record(params, model, **_):
    with open(os.environ["RECORD_CALLS_IN"], "a") as file:  # noqa: PTH123
        for action, part in _touched(model.name, params):
            table = "/index/".join(part[name] for name in ("TableName", "IndexName") if name in part)
            file.write(json.dumps([os.environ["AWS_LAMBDA_FUNCTION_NAME"], action, table, _partition(part)]) + "\n")
            file.flush()


botocore.handlers.BUILTIN_HANDLERS.append(("before-parameter-build.dynamodb", _record))
