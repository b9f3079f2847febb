"""Runnable examples of the recorder. They work offline, and reach a model only when they are given its address."""
