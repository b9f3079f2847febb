"""Types and pure analyses. Only the names in `__all__` are supported; the modules are internal."""

from inview.models.facts.errors import InviewError
from inview.models.facts.trace import Trace
from inview.models.results.api import Result, StepTokens, analyse
from inview.models.rules.findings import Finding

__all__ = ["Finding", "InviewError", "Result", "StepTokens", "Trace", "analyse"]
