"""CDK constructs that put the checkpoint store, and workflows of your own, on AWS."""

from skymarshal_infra.store import CheckpointStore
from skymarshal_infra.workflow import CheckpointedWorkflow

__all__ = ["CheckpointStore", "CheckpointedWorkflow"]
