"""Bedrock permissions, granted only for the model and the knowledge base that a stage names."""

from aws_cdk import Aws
from aws_cdk import aws_iam as iam

from skymarshal_infra.store import allow

_GEOGRAPHIES = ("us", "us-gov", "eu", "apac", "au", "ca", "jp", "global")
_HERE = f"arn:{Aws.PARTITION}:bedrock:{Aws.REGION}:{Aws.ACCOUNT_ID}"


def grant_model(grantee: iam.IGrantable, model_id: str) -> None:
    """Converse with a foundation model, or with an inference profile and the model behind it in any region."""
    anywhere = f"arn:{Aws.PARTITION}:bedrock:*::foundation-model"
    geography, _, model = model_id.rpartition("/")[2].partition(".")
    if geography in _GEOGRAPHIES:
        resources = [f"{_HERE}:inference-profile/{geography}.{model}", f"{anywhere}/{model}"]
    elif model_id.startswith("arn:"):
        resources = [model_id]
    else:
        resources = [f"arn:{Aws.PARTITION}:bedrock:{Aws.REGION}::foundation-model/{model_id}"]
    allow(grantee, ["bedrock:InvokeModel"], [*resources, f"{_HERE}:project/default"])
    if ":application-inference-profile/" in model_id:  # its ARN does not say which model is behind it
        through_it = {"StringEquals": {"bedrock:InferenceProfileArn": [model_id]}}
        allow(grantee, ["bedrock:InvokeModel"], [f"{anywhere}/*"], through_it)


def grant_knowledge_base(grantee: iam.IGrantable, knowledge_base_id: str) -> None:
    """Retrieve passages from one knowledge base."""
    allow(grantee, ["bedrock:Retrieve"], [f"{_HERE}:knowledge-base/{knowledge_base_id}"])
