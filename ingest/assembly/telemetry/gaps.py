"""The ways in which telemetry holds less than the model got, and what to tell the user about each."""

from typing import Literal

Gap = Literal["off", "redacted", "length", "count", "history", "shape", "short", "lost"]

_LIMITS = "OTEL_ATTRIBUTE_VALUE_LENGTH_LIMIT and OTEL_SPAN_ATTRIBUTE_VALUE_LENGTH_LIMIT"
_ADVICE: dict[Gap, str] = {
    "off": "recorded without the input ({setting})",
    "redacted": "with content hidden or masked ({setting})",
    "length": f"with text cut at a length limit (raise {_LIMITS}, or the backend's own limit)",
    "count": "with messages missing (raise OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT and OTEL_SPAN_EVENT_COUNT_LIMIT)",
    "history": "recorded without earlier messages (instrument the provider's client, and have it send the history)",
    "shape": "whose input is not recorded as messages (instrument the provider's client)",
    "short": f"with more input reported than recorded (check {_LIMITS}, and any filter on messages)",
    "lost": "whose messages may have been in the lines that could not be read",
}
# By a word in the name of the convention or of the instrumentation.
_SETTINGS = {
    "langfuse": "pass input and output to the generation, and check the client's mask function",
    "langsmith": "unset LANGSMITH_HIDE_INPUTS and LANGSMITH_HIDE_OUTPUTS",
    "openinference": "unset the OPENINFERENCE_HIDE_* variables",
    "vercel": "set recordInputs and recordOutputs in experimental_telemetry",
    "pydantic": "set include_content=True in InstrumentationSettings",
    "openllmetry": "set TRACELOOP_TRACE_CONTENT=true",
    "gcp.vertex": "set ADK_CAPTURE_MESSAGE_CONTENT_IN_SPANS=true",
    "": "set OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT to SPAN_ONLY, or to true and export logs too",
}


def advice(gap: Gap, producer: str) -> str:
    """The words that follow "3 calls" in a warning about this gap."""
    return _ADVICE[gap].format(setting=next(setting for word, setting in _SETTINGS.items() if word in producer))
