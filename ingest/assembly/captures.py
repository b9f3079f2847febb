"""What marks a trace that `inview capture` wrote."""

CAPTURE = "capture"
"""Its format's name."""
