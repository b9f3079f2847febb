"""Takes a path through its readers, to traces in memory or to the store."""
