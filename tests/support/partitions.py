"""Holds the functions' real DynamoDB calls to their roles' conditions on partition keys, which MiniStack ignores."""

import json
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path

from skymarshal_cli.local.emulator import ACCOUNT, REGION


def listed(value):
    return value if isinstance(value, list) else [value]


def allows(statements, action, resource=None, partition=None):
    """Whether a statement allows the action on this ARN (or on any), and on this partition key (or on any)."""
    for statement in statements:
        keys = statement.get("Condition", {}).get("ForAllValues:StringLike", {}).get("dynamodb:LeadingKeys", "*")
        asked = ((action, statement["Action"]), (resource, statement["Resource"]), (partition, keys))
        if all(value is None or any(fnmatchcase(value, glob) for glob in listed(globs)) for value, globs in asked):
            return True
    return False


class PartitionGuard:
    def __init__(self, endpoint, folder):
        self._endpoint, self._calls = endpoint, Path(folder, "dynamodb-calls.jsonl")
        self._statements = cache(self._role_of)
        self._calls.touch()
        self.checked = 0

    def watch(self, function):
        function.add_environment("PYTHONPATH", str(Path(__file__).with_name("call_recorder")))
        function.add_environment("RECORD_CALLS_IN", str(self._calls))

    def forbidden(self):
        """The calls since the last look that AWS would have refused."""
        lines = self._calls.read_text().split("\n")[self.checked : -1]
        self.checked += len(lines)
        calls = map(json.loads, set(lines))
        return [call for call in calls if not self._allowed(*call)]

    def _allowed(self, function, action, table, partition):
        arn = f"arn:aws:dynamodb:{REGION}:{ACCOUNT}:table/{table}"
        return allows(self._statements(function), f"dynamodb:{action}", arn, partition or "unknown")

    def _role_of(self, function):
        iam = self._endpoint.client("iam")
        role = self._endpoint.client("lambda").get_function_configuration(FunctionName=function)["Role"].split("/")[-1]
        names = iam.list_role_policies(RoleName=role)["PolicyNames"]
        documents = [iam.get_role_policy(RoleName=role, PolicyName=name)["PolicyDocument"] for name in names]
        for attached in iam.list_attached_role_policies(RoleName=role)["AttachedPolicies"]:
            policy = iam.get_policy(PolicyArn=attached["PolicyArn"])["Policy"]
            version = iam.get_policy_version(PolicyArn=policy["Arn"], VersionId=policy["DefaultVersionId"])
            documents.append(version["PolicyVersion"]["Document"])
        return [statement for document in documents for statement in document["Statement"]]
