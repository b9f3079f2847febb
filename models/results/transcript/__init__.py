"""A run in the order in which it is read, and what the model had in view at each point of it."""
