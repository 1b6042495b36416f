"""Exporting a thread, and checking it or its export against its seals."""

from skymarshal.checkpoint.audit.export import export_json
from skymarshal.checkpoint.audit.report import export_markdown
from skymarshal.checkpoint.audit.verdict import Problem, Verification
from skymarshal.checkpoint.audit.verify import verify_export, verify_thread

__all__ = ["Problem", "Verification", "export_json", "export_markdown", "verify_export", "verify_thread"]
