"""Free text to disruptions: by rules first, and by a model where the rules cannot read it."""

from skymarshal.agents.text.reading import Reading, read_text

__all__ = ["Reading", "read_text"]
