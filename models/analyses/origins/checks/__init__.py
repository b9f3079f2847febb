"""Findings about values: those that a model made up, and those that its input contradicts."""
