"""Makes one trace of an agent's own log and a capture of the same run.

matching (which calls are the same) → blocks (which blocks are) → merging (the one trace) → stored (in the store)
"""
