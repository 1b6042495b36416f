"""A LangGraph checkpointer on the checkpoint store: `graph.compile(checkpointer=LangGraphSaver(saver))`."""

from skymarshal.langgraph.saver import LangGraphSaver

__all__ = ["LangGraphSaver"]
