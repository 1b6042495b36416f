"""CDK constructs that put the checkpoint store, and workflows of your own, on AWS."""

from skymarshal_infra.store import CheckpointStore

__all__ = ["CheckpointStore"]
