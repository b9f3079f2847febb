"""Which artifacts each agent was told of, which it asked for, and what of them reached its input."""
