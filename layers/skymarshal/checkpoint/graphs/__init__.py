"""How a graph's checkpoints are kept as chains of patches. It needs no LangGraph, so export and prune can use it."""
