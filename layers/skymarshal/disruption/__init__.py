"""The three-phase disruption workflow, and the use cases that the command line and the API share."""

from skymarshal.disruption.desk import Desk, connect

__all__ = ["Desk", "connect"]
