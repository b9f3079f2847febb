"""Reads logs into traces, and keeps them. Only the names in `__all__` are supported; the modules are internal."""

from inview.ingest.loading import load

__all__ = ["load"]
