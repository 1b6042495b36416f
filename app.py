"""The CDK app. `cdk deploy --all --context stage=NAME` deploys one stage of stages.toml."""

from pathlib import Path

from skymarshal_infra.stacks.stage import synthesize

synthesize(Path(__file__).with_name("stages.toml"))
