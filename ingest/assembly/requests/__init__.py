"""Makes a trace from recorded requests, each of which holds its history again.

`request` decodes a body, `lineage` finds the call that it continues, and `assembler` adds it to the trace. Request
logs, telemetry and the recorder all link their calls this way.
"""
