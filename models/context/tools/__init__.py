"""Tool calls, and what their commands and their output say."""
