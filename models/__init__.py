"""Types and pure analyses. Only the names in `__all__` are supported; the modules are internal."""

from inview.models.errors import InviewError
from inview.models.trace import Trace

__all__ = ["InviewError", "Trace"]
