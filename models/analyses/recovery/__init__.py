"""Content that left the window with a way back: its state at each step, and whether the way back held."""
