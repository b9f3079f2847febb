"""Reads logs into traces, and keeps them. Only the names in `__all__` are supported; the modules are internal."""

from inview.ingest.loading.preflight import PlannedCut, Preflight, preflight
from inview.ingest.loading.scan import load

__all__ = ["PlannedCut", "Preflight", "load", "preflight"]
