"""Makes traces from spans. The OpenTelemetry, OpenInference, Langfuse and LangSmith readers share this.

containers → spans → conventions (payloads, dialects, usage) → calls → completeness → assembler → traces
"""
