"""Judges how much of a request the telemetry kept, by comparing its messages with the provider's total.

A history that telemetry cut looks just like one that was pruned. The totals tell them apart: pruning lowers them, and a
cut does not.
"""

from collections.abc import Iterable
from functools import lru_cache
from typing import Literal

from inview.ingest.assembly.builder import key_of
from inview.ingest.assembly.telemetry.calls import ModelCall
from inview.ingest.assembly.telemetry.gaps import Gap
from inview.ingest.assembly.telemetry.payloads import Prompt
from inview.ingest.decoders.parts import Part
from inview.models.context.tokens.counting import count
from inview.models.facts.taxonomy import Fidelity
from inview.models.facts.trace import Usage

# Bounds on what any provider charges for text, as multiples of o200k.
_LOWEST_RATE = 0.7
_HIGHEST_RATE = 1.8
# How far one provider's multiple differs between two kinds of text.
_RATE_SPREAD = 0.3
# The most tokens that frame one part.
_FRAMING = 60
# The tokens of a provider's own instructions for tool use or for structured output.
_LONGEST_PREAMBLE = 1500
_CLAUDE_TOOL_PREAMBLE = 600

_count = lru_cache(maxsize=4096)(count)


def gaps_of(call: ModelCall) -> set[Gap]:
    """What a call's record lacks, as far as the call shows by itself."""
    prompt = call.prompt
    gaps = set(prompt.gaps)
    if not prompt.history:
        tokens = call.response.usage.input_tokens
        only_instructions = prompt.system and tokens and tokens <= 1.25 * _size(prompt.parts) + 10
        if not gaps and not only_instructions:
            gaps.add("off")
        return gaps
    roles = {part.role for part in prompt.history}
    results_without_calls = "tool" in roles and "assistant" not in roles
    if prompt.kept_by_server or (results_without_calls and not prompt.previous and not gaps):
        gaps.add("history")
    return gaps


def fidelity_of(prompt: Prompt, gaps: set[Gap]) -> Fidelity:
    if not gaps:
        return "exact"
    return "partial" if any(part.text for part in prompt.history) else "usage_only"


def unrecorded_head(call: ModelCall) -> tuple[Literal["system", "tools"], ...]:
    """Which of the instructions and the tools may have been sent and not recorded. A small total rules that out."""
    prompt = call.prompt
    if prompt.system and prompt.tools:
        return ()
    tokens = call.response.usage.input_tokens
    preamble = _CLAUDE_TOOL_PREAMBLE if prompt.tools and "claude" in (call.response.model or "") else 0
    has_room = tokens is None or tokens > 1.25 * _size(prompt.parts) + 10 * (len(prompt.parts) + 1) + preamble
    uses_tools = any(part.kind == "tool_call" for part in prompt.history + call.response.parts)
    unrecorded: list[Literal["system", "tools"]] = []
    if has_room and not prompt.system:
        unrecorded.append("system")
    if (has_room or uses_tools) and not prompt.tools:
        unrecorded.append("tools")
    return tuple(unrecorded)


def total_unexplained(call: ModelCall) -> bool:
    """Whether the total is more than a request that looks whole could have cost."""
    prompt = call.prompt
    tokens = call.response.usage.input_tokens or 0
    looks_whole = prompt.system and prompt.tools and _countable(prompt.parts)
    if not looks_whole or tokens <= _LONGEST_PREAMBLE or _ran_server_tool(call):
        return False
    return tokens > _HIGHEST_RATE * _size(prompt.parts) + _FRAMING * len(prompt.parts) + _LONGEST_PREAMBLE


def grew_unexplained(call: ModelCall, earlier: ModelCall) -> bool:
    """Whether the total rose from the earlier call's by more than the recorded changes could have cost."""
    tokens = call.response.usage.input_tokens
    earlier_tokens = earlier.response.usage.input_tokens
    if not tokens or not earlier_tokens or earlier.prompt.previous or _ran_server_tool(call):
        return False
    earlier_parts = {key_of(part): part for part in earlier.prompt.parts}
    keys = set(map(key_of, call.prompt.parts))
    entered = [part for part in call.prompt.parts if key_of(part) not in earlier_parts]
    left = [part for key, part in earlier_parts.items() if key not in keys and part.kind != "reasoning"]
    if any(part.media or part.kind == "tool_definition" for part in entered):
        return False
    appended = call.prompt.history[len(earlier.prompt.history) :]
    allowance = _FRAMING / 2
    if appended or any(part.role == "assistant" for part in entered):
        # The reply comes back with whatever reasoning was hidden in it.
        allowance += earlier.response.usage.output_tokens or 0
    if len(keys) < len(call.prompt.parts):
        # Some parts are equal, so a new one can look like one that was there.
        entered += appended
    growth = tokens - earlier_tokens - allowance
    if not left and growth <= sum(len(part.text) for part in entered) / 4:
        return False
    return growth > _most_growth(entered, left)


def corrected_usage(call: ModelCall) -> Usage:
    """A call's usage with the cache counted once in its input. Some emitters leave it out, and some count it twice."""
    prompt = call.prompt
    usage = call.response.usage
    cached = (usage.cache_read_tokens or 0) + (usage.cache_write_tokens or 0)
    doubtful = any(account.doubtful_usage for account in call.accounts)
    if not (doubtful and cached and usage.input_tokens) or prompt.gaps or not _countable(prompt.parts):
        return usage
    counted = _size(prompt.parts)
    if 0.55 <= counted / usage.input_tokens <= 1.1:
        return usage
    candidates = [usage.input_tokens + cached]
    # Unless the span has both, a total that is too high may only hold the instructions or tools that it leaves out.
    if prompt.system and prompt.tools:
        candidates.append(usage.input_tokens - cached)
    for tokens in candidates:
        if tokens >= cached and 0.7 <= counted / tokens <= 1.1:
            return usage.model_copy(update={"input_tokens": tokens})
    return usage


def _most_growth(entered: list[Part], left: list[Part]) -> float:
    """The most tokens that any provider's total can rise by when these parts enter and leave."""
    gained = _size(entered)
    lost = _size(left)
    rate = _HIGHEST_RATE if gained > lost else _LOWEST_RATE
    text = rate * (gained - lost) + _RATE_SPREAD * min(gained, lost)
    return text + _FRAMING * max(len(entered) - len(left), 1)


def _ran_server_tool(call: ModelCall) -> bool:
    """Whether the provider ran a tool of its own. Its total then adds up several passes."""
    return any(part.role == "tool" for part in call.response.parts)


def _countable(parts: Iterable[Part]) -> bool:
    return not any(part.opaque for part in parts)


def _size(parts: Iterable[Part]) -> int:
    return sum(_count(part.text) for part in parts)
