"""A piece of advice in words: what it saves, and the setting that does it in the user's harness."""

from fnmatch import fnmatchcase

from inview.models.analyses.cost.advice import RESULT_CAP, Saving
from inview.models.facts.trace import Trace
from inview.viewer.wording.phrases import dollars, estimate

_CAP_CHARACTERS = 4 * RESULT_CAP
# Each harness, by the start of its formats' names.
_HARNESSES = {
    "claude": "Claude Code",
    "codex": "Codex",
    "gemini": "Gemini CLI",
    "opencode": "OpenCode",
    "pi": "pi",
    "openhands": "OpenHands",
    "swe": "SWE-agent",
    "mini": "mini-swe-agent",
}
# The harness, the kind of change, a pattern for the tool, and the setting.
_SETTINGS = (
    ("Claude Code", "cap_results", "Bash", f"set BASH_MAX_OUTPUT_LENGTH={_CAP_CHARACTERS}, in characters"),
    ("Claude Code", "cap_results", "mcp__*", f"set MAX_MCP_OUTPUT_TOKENS={RESULT_CAP}, which caps every MCP tool"),
    ("Claude Code", "cap_results", "Read", f"set CLAUDE_CODE_FILE_READ_MAX_OUTPUT_TOKENS={RESULT_CAP}"),
    ("Claude Code", "unused_tools", "*", "set ENABLE_TOOL_SEARCH=true, which defers MCP tools until they are needed"),
    ("Codex", "cap_results", "*", f"set tool_output_token_limit = {RESULT_CAP} in config.toml, which caps every tool"),
    ("Gemini CLI", "cap_results", "*", f"set tools.truncateToolOutputThreshold to {_CAP_CHARACTERS}, in characters"),
    ("OpenCode", "cap_results", "*", f"set tool_output.max_bytes to {_CAP_CHARACTERS}; the read tool may ignore it"),
)
_IN_OWN_CODE = {
    "unused_tools": "Leave them out of the request's tools.",
    "cap_results": "No API setting does this: cut the result in the tool's own code.",
}
_IN_ANTHROPIC_API = {
    "clear_reasoning": "In Anthropic's API, add clear_thinking_20251015 to context_management.edits.",
    "clear_arguments": "In Anthropic's API, add clear_tool_uses_20250919 with clear_tool_inputs to "
    "context_management.edits. It clears the results too.",
}

REPLAY_METHOD = (
    "Hindsight, for all agents. Each change is replayed over the run's cache reads and writes, and shown only if it "
    "lowers the bill. The changes overlap, and the agent is taken to act as it did."
)


def setting_for(saving: Saving, trace: Trace) -> str:
    """A sentence that names the setting that makes the change, or says that there is none."""
    harness = _HARNESSES.get(trace.format.partition("-")[0])
    for name, kind, tool, setting in _SETTINGS:
        if (name, kind) == (harness, saving.kind) and fnmatchcase(saving.tool or "", tool):
            return f"In {harness}, {setting}."
    if harness:
        return f"{harness} has no setting for this that inview knows of."
    if saving.kind in _IN_ANTHROPIC_API and any("claude" in (call.model or "") for call in trace.invocations):
        return _IN_ANTHROPIC_API[saving.kind]
    return _IN_OWN_CODE.get(saving.kind, "No API setting does this: it needs a change to the agent's code.")


def amount_saved(saving: Saving) -> str:
    tokens = f"{estimate(saving.tokens)} tokens, {saving.share:.0%} of all input"
    return tokens if saving.dollars is None else f"~{dollars(saving.dollars)} and {tokens}"


def replay_check(saving: Saving) -> str:
    """How well the replay fits this run."""
    if saving.replay_error is None:
        return "This run has no price, so the usual proportions of cached and uncached prices stand in."
    return f"With no change, the replay predicts this run's list price to within {max(saving.replay_error, 0.01):.0%}."
