"""inview's own format: versioned JSON Lines that can declare everything that a trace holds."""
