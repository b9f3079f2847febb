"""The closed vocabularies that facts, policies and analyses share."""

from typing import Literal, get_args

Source = Literal[
    "system_instructions",
    "tool_definitions",
    "user_input",
    "session_history",
    "business_state",
    "retrieved_data",
    "files",
    "memory",
    "intermediate_results",
    "plan",
    "budget",
    "environment_feedback",
]
Tier = Literal["SYSTEM", "ORGANIZATION", "APPLICATION", "USER", "RETRIEVED", "EXTERNAL_UNTRUSTED"]
Role = Literal["system", "developer", "user", "assistant", "tool"]
Kind = Literal[
    "system_prompt",
    "managed_policy",
    "project_rules",
    "tool_definition",
    "tool_listing",
    "tool_preamble",
    "user_message",
    "task",
    "reply",
    "reasoning",
    "tool_call",
    "tool_result",
    "summary",
    "report",
    "file",
    "memory",
    "plan",
    "budget_notice",
    "notice",
    "command_output",
    "raw_output",
]
Fidelity = Literal["exact", "replayed", "partial", "usage_only"]
CutKind = Literal["dropped", "cleared", "compacted", "externalised", "truncated", "rewound", "unexplained"]
Rung = Literal["rendered", "attempted", "checked", "returned", "admitted"]
Shrink = Literal["debug", "refetchable", "unused_summary", "indirect", "history", "working_memory", "protected"]
PruningRule = Literal["never", "drop", "truncate", "summarise", "externalise"]
Retention = Literal["pinned", "task", "turn", "refetchable"]
Severity = Literal["note", "warning", "error"]

SOURCES: tuple[Source, ...] = get_args(Source)
TIERS: tuple[Tier, ...] = get_args(Tier)
RUNGS: tuple[Rung, ...] = get_args(Rung)
SHRINK_ORDER: tuple[Shrink, ...] = get_args(Shrink)
SEVERITIES: tuple[Severity, ...] = get_args(Severity)

USUAL_ROLE: dict[Kind, Role] = {
    "system_prompt": "system",
    "managed_policy": "system",
    "tool_definition": "system",
    "tool_preamble": "system",
    "reply": "assistant",
    "reasoning": "assistant",
    "tool_call": "assistant",
    "tool_result": "tool",
    "raw_output": "tool",
}


def lowest(*tiers: Tier) -> Tier:
    """The least trusted of them."""
    return max(tiers, key=TIERS.index)
