"""Records your own agent loop in the native format. Only `Recorder` is supported; the modules are internal.

tap (hears an HTTP client) → pending_call → recording (one job at a time) → call_writer → output (the file)
"""

from inview.ingest.recorder.api import Recorder

__all__ = ["Recorder"]
