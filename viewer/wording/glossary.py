"""The words for sources and tiers, and what they mean, for wherever a page shows one."""

_LABELS = {
    "system_instructions": "System instructions",
    "tool_definitions": "Tool definitions",
    "user_input": "User input",
    "session_history": "History",
    "business_state": "Business records",
    "retrieved_data": "Retrieved data",
    "files": "Files",
    "memory": "Memory",
    "intermediate_results": "Intermediate results",
    "plan": "Plan",
    "budget": "Budget notices",
    "environment_feedback": "Tool output",
    "unrecorded": "Unrecorded",
    "whole": "In view, whole",
    "part": "In view, in part",
    "uncertain": "May have left",
    "out of date": "Out of date",
    "digest": "Only a summary",
    "evicted": "Had left",
    "asked for": "Asked for",
    "named": "Only its name",
    "SYSTEM": "System",
    "ORGANIZATION": "Organisation",
    "APPLICATION": "Application",
    "USER": "User",
    "RETRIEVED": "Retrieved",
    "EXTERNAL_UNTRUSTED": "External, untrusted",
}
MEANINGS = {
    "system_instructions": "System and developer prompts, and project rules such as CLAUDE.md",
    "tool_definitions": "The schema of each tool that the model was offered",
    "user_input": "What the person wrote or attached",
    "session_history": "The model's earlier replies, and summaries of them",
    "business_state": "Records of your own systems: orders, accounts, tickets",
    "retrieved_data": "Results from a knowledge base or the web",
    "files": "File content, by whichever tool or command it came",
    "memory": "Memory files and tools",
    "intermediate_results": "Reasoning, tool calls, subagents' reports, and the output of tools not otherwise known",
    "plan": "Plans and to-do lists",
    "budget": "Notices of the tokens, money or turns that are left",
    "environment_feedback": "Command output, errors and the harness's notices",
    "unrecorded": "What the provider counted and the log does not show, such as the system prompt",
    "SYSTEM": "Trust tier 1 of 6: the system prompt",
    "ORGANIZATION": "Trust tier 2 of 6: managed policy",
    "APPLICATION": "Trust tier 3 of 6: project rules, tool schemas and the harness",
    "USER": "Trust tier 4 of 6: the person",
    "RETRIEVED": "Trust tier 5 of 6: a store that you operate, or the model's own words",
    "EXTERNAL_UNTRUSTED": "Trust tier 6 of 6: the web, e-mail and tool output",
}


def label_of(name: str) -> str:
    """The words for a source, a tier or the standing of an artifact. Any other name is given as it is."""
    return _LABELS.get(name, name)
