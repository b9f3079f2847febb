"""pi's messages, as the parts that it sends for them."""

from typing import Any

from inview.ingest.decoders.content import as_list, content_parts, result_parts
from inview.ingest.decoders.harness import as_typed
from inview.ingest.decoders.parts import Part, one_message
from inview.ingest.decoders.tools import definition_parts
from inview.ingest.decoders.usage import read_usage, with_billing
from inview.ingest.files.records import Json, as_text
from inview.models.facts.trace import Usage

_SUMMARIES = {
    "compactionSummary": "The conversation history before this point was compacted into the following summary:",
    "branchSummary": "The following is a summary of a branch that this conversation came back from:",
}


def parts_of(message: Json) -> list[Part] | None:
    """The parts that pi sends for a message, or None if its role is not known."""
    content = message.get("content") or []
    match role := message["role"]:
        case "user":
            typed = map(as_typed, content_parts(content, "user"))
            return one_message([piece for part in typed for piece in _without_skill(part)])
        case "assistant":
            return one_message([part for item in as_list(content) for part in _written(item)])
        case "toolResult":
            failed = bool(message.get("isError"))
            tool = message.get("toolName")
            return result_parts(content, message["toolCallId"], failed=failed, tool=tool, reminders=False)
        case "bashExecution":
            return [] if message.get("excludeFromContext") else [Part("command_output", "user", _shell(message))]
        case "custom" | "hookMessage":
            label = as_text(message.get("customType")) or None
            return one_message([part._replace(kind="notice", label=label) for part in content_parts(content, "user")])
        case "compactionSummary" | "branchSummary":
            summary = as_text(message["summary"])
            text = f"{_SUMMARIES[role]}\n\n<summary>\n{summary}\n</summary>"
            return [Part("summary", "user", text)] if summary else []
    return None


def prompt_changes(message: Json) -> dict[tuple[str, str], list[Part]]:
    """What a system message sets, by tool or section. No parts means that it is removed."""
    changes: dict[tuple[str, str], list[Part]] = {}
    for tool in message.get("toolsRemoved") or ():
        changes["tool", tool["name"]] = []
    for part in definition_parts(message.get("toolsAdded")):
        changes["tool", part.tool or ""] = [part]
    for part in content_parts(message.get("content"), "system"):
        changes["text", part.text] = [part]
    for name, text in (message.get("sections") or {}).items():
        changes["section", name] = [Part("system_prompt", "system", as_text(text), name)] if text else []
    return changes


def usage_of(message: Json) -> Usage:
    """A failed call logs zeros for what it never learnt."""
    given = message.get("usage") or {}
    usage = read_usage(
        {
            "input_tokens": given.get("input"),
            "cache_read_input_tokens": given.get("cacheRead"),
            "cache_creation_input_tokens": given.get("cacheWrite"),
            "cache_creation": {"ephemeral_1h_input_tokens": given.get("cacheWrite1h")},
            "output_tokens": given.get("output"),
            "reasoning_output_tokens": given.get("reasoning"),
        }
    )
    if not (usage.input_tokens or usage.output_tokens):
        return Usage()
    return with_billing(usage, provider=message.get("provider"))


def _written(item: Any) -> list[Part]:
    if isinstance(item, dict) and item.get("type") == "toolCall":
        return [Part("tool_call", "assistant", as_text(item.get("arguments")), tool=item["name"], call_id=item["id"])]
    return content_parts([item], "assistant")


def _without_skill(part: Part) -> list[Part]:
    """`/skill:name` puts the skill's file in front of what the user typed."""
    skill, close, rest = part.text.partition("\n</skill>")
    if not (close and skill.startswith('<skill name="')):
        return [part]
    path = skill.partition("\n")[0].partition(' location="')[2].partition('"')[0]
    rules = Part("project_rules", "user", skill + close, "skill", tagged=True, artifact=path or None)
    return [rules, part._replace(text=rest)] if rest.strip() else [rules]


def _shell(message: Json) -> str:
    output = f"```\n{message['output']}\n```" if message.get("output") else "(no output)"
    notes = [f"Ran `{message['command']}`\n{output}"]
    if message.get("cancelled"):
        notes.append("(command cancelled)")
    elif message.get("exitCode"):
        notes.append(f"Command exited with code {message['exitCode']}")
    if message.get("truncated") and message.get("fullOutputPath"):
        notes.append(f"[Output truncated. Full output: {message['fullOutputPath']}]")
    return "\n\n".join(notes)
