"""Records your own agent loop in the native format. Only `Recorder` is supported; the modules are internal."""

from inview.ingest.recorder.api import Recorder

__all__ = ["Recorder"]
