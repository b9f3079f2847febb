"""Holds each call to its window, and each trace to the policy's limits."""
