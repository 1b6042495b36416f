"""The stacks of one SkyMarshal stage."""
