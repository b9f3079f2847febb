"""Reads logs into traces, and keeps them. Only the names in `__all__` are supported; the modules are internal."""

from inview.ingest.loading import load
from inview.ingest.preflighting import PlannedCut, Preflight, preflight

__all__ = ["PlannedCut", "Preflight", "load", "preflight"]
