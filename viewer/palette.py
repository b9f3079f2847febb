"""One colour for each source, tier and state, on every page and in both themes.

The colours were chosen by search to stay far apart under simulated protanopia, deuteranopia and tritanopia, at
lightnesses that show on white and on near-black. Order and labels carry the same information.
"""

SOURCES = {
    "system_instructions": "#5d2fcb",
    "tool_definitions": "#9289c5",
    "user_input": "#1ab566",
    "session_history": "#93c5dc",
    "business_state": "#824314",
    "retrieved_data": "#e45d92",
    "files": "#1286df",
    "memory": "#1a7260",
    "intermediate_results": "#e3b23c",
    "plan": "#b4d178",
    "budget": "#a11540",
    "environment_feedback": "#e45214",
}
TIERS = {
    "SYSTEM": "#6345c7",
    "ORGANIZATION": "#9e86f2",
    "APPLICATION": "#7ab8e0",
    "USER": "#2e8774",
    "RETRIEVED": "#e0ad47",
    "EXTERNAL_UNTRUSTED": "#ba3f0b",
}
STANDINGS = {
    "whole": "#1467b8",
    "part": "#7ab8e0",
    "out of date": "#9e86f2",
    "digest": "#e0ad47",
    "evicted": "#ba3f0b",
    "asked for": "#824314",
    "named": "#8a8f9866",
}
STATES = {"resident": "#1467b8", "semantic reference": "#7ab8e0", "opaque pointer": "#e0ad47", "pruned": "#ba3f0b"}
SEVERITIES = {"error": "#d63b3b", "warning": "#d98a00", "note": "#1286df"}
NEUTRAL = "#8a8f98"
ACCENT = "#2f74d0"
