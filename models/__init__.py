"""Types and analyses."""
