"""MiniStack names a few requests differently from AWS when it checks them, so tests restate those grants for it.

A role gains a statement only if it already has the grant that AWS asks for.
"""

import json
from pathlib import Path

from tests.support.partitions import listed

# The action that AWS checks, and the action and resource that MiniStack does.
_RESTATED = {
    "bedrock:InvokeModel": ("bedrock:Converse", "*"),
    "events:DescribeEventBus": ("events:DescribeEventBus", "arn:aws:events:*:*:rule/default/SkyMarshal-*"),
    "states:SendTaskFailure": ("states:SendTaskFailure", "*"),  # it does not find the state machine from the token
    "states:SendTaskHeartbeat": ("states:SendTaskHeartbeat", "*"),
    "states:SendTaskSuccess": ("states:SendTaskSuccess", "*"),
}


def restate_grants(assembly):
    for path in Path(assembly).glob("*.template.json"):
        template = json.loads(path.read_text())
        for resource in template["Resources"].values():
            if resource["Type"] in ("AWS::IAM::Policy", "AWS::IAM::ManagedPolicy"):
                statements = resource["Properties"]["PolicyDocument"]["Statement"]
                granted = {action for statement in statements for action in listed(statement["Action"])}
                for action, arn in (_RESTATED[action] for action in sorted(granted & _RESTATED.keys())):
                    statements.append({"Effect": "Allow", "Action": action, "Resource": arn})
        path.write_text(json.dumps(template))
