"""Content in a place or a guise above its tier, and changes to the rules."""
