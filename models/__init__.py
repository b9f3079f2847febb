"""Types and pure analyses. Only the names in `__all__` are supported; the modules are internal."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from inview.models.facts.errors import InviewError
from inview.models.facts.trace import Trace
from inview.models.rules.findings import Finding

if TYPE_CHECKING:
    from inview.models.results.api import Result, StepTokens, analyse

__all__ = ["Finding", "InviewError", "Result", "StepTokens", "Trace", "analyse"]


def __getattr__(name: str) -> Any:
    """Imports the analyses on first use. Reading or recording a trace needs none of them."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module("inview.models.results.api"), name)


def __dir__() -> list[str]:
    return __all__
