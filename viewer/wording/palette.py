"""One colour for each source, tier and state, on every page and in both themes.

The colours were chosen by search to stay far apart under simulated protanopia, deuteranopia and tritanopia, at
lightnesses that show on white and on near-black. Order and labels carry the same information.
"""

SOURCES = {
    "system_instructions": "#6127cf",
    "tool_definitions": "#9d8cd7",
    "user_input": "#0bac69",
    "session_history": "#92c8e3",
    "business_state": "#893f12",
    "retrieved_data": "#e25e9b",
    "files": "#2482f1",
    "memory": "#0b7262",
    "intermediate_results": "#e8b73a",
    "plan": "#a6c96a",
    "budget": "#a1033f",
    "environment_feedback": "#de5010",
}
TIERS = {
    "SYSTEM": "#3d4fb5",
    "ORGANIZATION": "#b08cf0",
    "APPLICATION": "#52b7c4",
    "USER": "#3c7a58",
    "RETRIEVED": "#c2b59b",
    "EXTERNAL_UNTRUSTED": "#d1342f",
}
STANDINGS = {
    "whole": "#1467b8",
    "part": "#7ab8e0",
    "uncertain": "#7ab8e066",
    "out of date": "#9e86f2",
    "digest": "#e0ad47",
    "evicted": "#d9774a",
    "asked for": "#6b5b4b",
    "named": "#8a8f9866",
}
STATES = {"resident": "#1467b8", "semantic reference": "#7ab8e0", "opaque pointer": "#e0ad47", "pruned": "#ba3f0b"}
WORKING_SET = {"raw tool output": "#d9774a", "history": "#7ab8e0", "instructions": "#6345c7"}
CACHE = {"read from cache": "#7ab8e0", "written to cache": "#1467b8", "not cached": "#d9774a"}
SEVERITIES = {"error": "#d63b3b", "warning": "#d98a00", "note": "#1286df"}
NEUTRAL = "#8a8f98"
ACCENT = "#2f74d0"
