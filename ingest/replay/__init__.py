"""Sends a recorded call again, to an endpoint that the user names. It is the only code that sends trace text away."""
