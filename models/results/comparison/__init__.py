"""Traces, steps or groups of traces side by side. The first column is the one that the others are set against."""
