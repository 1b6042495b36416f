"""A generated airline for demos and tests. Only its airports and their curfews are real."""

from skymarshal.airline.sample.day import sample_day, sample_report

__all__ = ["sample_day", "sample_report"]
