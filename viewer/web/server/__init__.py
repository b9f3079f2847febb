"""Serves the pages and the telemetry routes, behind one guard."""
