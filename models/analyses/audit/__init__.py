"""Checks what an agent says about artifacts against what it had of them. It judges evidence, never truth."""
