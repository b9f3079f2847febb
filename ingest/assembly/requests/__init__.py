"""Makes a trace from recorded requests, each of which holds its history again. Several readers share this."""
