"""Every analysis of a trace in one `Analysis`, and what is made of that: summaries, tables, the gate, comparisons."""
