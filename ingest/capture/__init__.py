"""Records an agent that is not changed, through a proxy on loopback.

routes (where the agent is pointed) → proxy (forwards) → channel → writer (a process that runs the recorder)
"""
