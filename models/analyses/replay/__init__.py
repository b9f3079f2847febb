"""Sending a call again with its input changed: the variants, and what their replies can show. Nothing here sends."""
