"""Types and pure analyses. Only the names in `__all__` are supported; the modules are internal."""

from inview.models.errors import InviewError
from inview.models.findings import Finding
from inview.models.results import Result, StepTokens, analyse
from inview.models.trace import Trace

__all__ = ["Finding", "InviewError", "Result", "StepTokens", "Trace", "analyse"]
