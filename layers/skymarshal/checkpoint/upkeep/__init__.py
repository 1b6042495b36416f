"""Looking after a store: pruning it, copying threads out of it, and testing it."""

from skymarshal.checkpoint.upkeep.checkup import Finding, doctor
from skymarshal.checkpoint.upkeep.copying import copy_thread
from skymarshal.checkpoint.upkeep.pruning import Pruned, prune

__all__ = ["Finding", "Pruned", "copy_thread", "doctor", "prune"]
