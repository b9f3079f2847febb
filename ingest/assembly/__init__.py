"""Makes a Trace of decoded parts, from a transcript, from whole requests, from telemetry or from native records."""
