"""Runs that stop making progress: they repeat themselves, keep failing, or only wait."""
