"""Seven agents and an arbitrator: pure functions from a brief to a decision, with an optional model's reasoning."""

from skymarshal.agents.arbitrator import arbitrate
from skymarshal.agents.assessment import assess
from skymarshal.agents.changes import changes
from skymarshal.agents.decision import Change, Decision, Option, Weights
from skymarshal.agents.knowledge import KnowledgeBase
from skymarshal.agents.model import Model
from skymarshal.agents.precedents import Precedent
from skymarshal.agents.questions import Answer, ask
from skymarshal.agents.records import BUSINESS, SAFETY, Assessment, Brief, Revision
from skymarshal.agents.revision import revise
from skymarshal.agents.text import Reading, read_text

__all__ = [
    "BUSINESS",
    "SAFETY",
    "Answer",
    "Assessment",
    "Brief",
    "Change",
    "Decision",
    "KnowledgeBase",
    "Model",
    "Option",
    "Precedent",
    "Reading",
    "Revision",
    "Weights",
    "arbitrate",
    "ask",
    "assess",
    "changes",
    "read_text",
    "revise",
]
