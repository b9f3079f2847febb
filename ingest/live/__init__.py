"""Traces that are still happening: a log being written, and telemetry as it arrives."""
