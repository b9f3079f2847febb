"""Reads logs into traces, and keeps them. Only the names in `__all__` are supported; the modules are internal."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from inview.ingest.loading.preflight import PlannedCut, Preflight, preflight
    from inview.ingest.loading.scan import load

__all__ = ["PlannedCut", "Preflight", "load", "preflight"]


def __getattr__(name: str) -> Any:
    """Imports a name on first use, so that the recorder and the capture proxy load no reader and no analysis."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    module = "scan" if name == "load" else "preflight"
    return getattr(import_module(f"inview.ingest.loading.{module}"), name)


def __dir__() -> list[str]:
    return __all__
