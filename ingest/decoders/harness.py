"""Text that a harness sends under the user's or the developer's role, known by how it starts."""

import re
from collections.abc import Iterator

from inview.ingest.decoders.parts import Part
from inview.models.facts.taxonomy import Kind, Role

_OPEN, _CLOSE = "<system-reminder>", "</system-reminder>"

_OPENINGS: dict[str, Kind] = {
    # Claude Code
    "Base directory for this skill": "project_rules",
    "This session is being continued from a previous conversation": "summary",
    "<local-command-caveat>": "notice",
    "[Request interrupted": "notice",
    "<ide_opened_file>": "notice",
    "<local-command-stdout>": "command_output",
    "<local-command-stderr>": "command_output",
    "<bash-stdout>": "command_output",
    "<bash-stderr>": "command_output",
    "<task-notification>": "report",
    "<teammate-message": "report",
    "<total_tokens>": "budget_notice",
    # Codex
    "# AGENTS.md instructions": "project_rules",
    "<user_instructions>": "project_rules",
    "<skill>": "project_rules",
    "<skills_instructions>": "project_rules",
    "<apps_instructions>": "project_rules",
    "<plugins_instructions>": "project_rules",
    "<environment_context>": "notice",
    "<turn_aborted>": "notice",
    "<recommended_plugins>": "notice",
    "<user_shell_command>": "command_output",
    "<subagent_notification>": "report",
    "<user_action>": "report",
    "Another language model started to solve this problem": "summary",
    # Agents that call tools in plain text, and get the result as a user message
    "Observation:": "tool_result",
    "OBSERVATION:": "tool_result",
    "<observation>": "tool_result",
    "<returncode>": "tool_result",
    "<tool_response>": "tool_result",
    "<tool_result>": "tool_result",
}
_OPENING = re.compile(r"\s{0,8}(" + "|".join(map(re.escape, _OPENINGS)) + ")")

# What a system reminder holds, by a phrase near its start.
_REMINDERS: dict[str, Kind] = {
    "# claudeMd": "project_rules",
    "CLAUDE.md": "project_rules",
    "skills are available": "project_rules",
    "Available agent types": "tool_listing",
    "deferred tools": "tool_listing",
    "<task-notification>": "report",
    "Result of calling the Read tool": "file",
    "<total_tokens>": "budget_notice",
    "Token usage:": "budget_notice",
    "todo list": "plan",
}
_AUTHOR = re.compile(r'<task-id>([\w-]{1,80})<|"agent_(?:id|path)": ?"([^"]{1,200})"')


def sent_text(text: str, role: Role, vouched: bool) -> list[Part]:
    """The parts of a text that was sent to the model, with the harness's own set apart.

    `vouched` says that the harness is known to have written the tags, and the user is not just quoting them.
    """
    plain: Kind = "user_message" if role == "user" else "system_prompt"
    tagged = role == "user" and not vouched
    pieces = _pieces(text) if role == "user" and _OPEN in text else [(text, False)]
    parts = []
    for piece, is_reminder in pieces:
        if is_reminder:
            kind = _reminder_kind(piece)
            parts.append(Part(kind, role, piece, "system-reminder", tagged=tagged, author=_author(kind, piece)))
        elif opening := _OPENING.match(piece):
            kind = _OPENINGS[opening[1]]
            parts.append(Part(kind, role, piece, tag_name(opening[1]), tagged=tagged, author=_author(kind, piece)))
        else:
            parts.append(Part(plain, role, piece))
    return parts


def tag_name(opening: str) -> str | None:
    return opening.strip("<>") if opening.startswith("<") else None


def split_result(result: Part) -> list[Part]:
    """Sets apart the reminders that a harness appends inside a tool's result."""
    if not result.text.rstrip().endswith(_CLOSE):
        return [result]
    pieces = list(_pieces(result.text))
    notices: list[Part] = []
    while len(pieces) > 1 and pieces[-1][1]:
        text = pieces.pop()[0]
        notices.append(
            Part("notice", "tool", text, "system-reminder", call_id=result.call_id, continues=True, tagged=True)
        )
    return [result._replace(text="".join(text for text, _ in pieces)), *reversed(notices)]


def _pieces(text: str) -> Iterator[tuple[str, bool]]:
    """The text, cut around each reminder that starts a line. Nothing is lost: blank gaps go with the reminder."""
    done = search = 0
    while (start := text.find(_OPEN, search)) >= 0 and (close := text.find(_CLOSE, start)) >= 0:
        search = close + len(_CLOSE)
        before = text[done:start]
        if before.strip() and not before.endswith("\n"):
            continue
        if before.strip():
            yield before, False
            done = start
        only_blanks_follow = len(text) - search < 8 and not text[search:].strip()
        end = len(text) if only_blanks_follow else search
        yield text[done:end], True
        done = end
    if done < len(text):
        yield text[done:], False


def _reminder_kind(reminder: str) -> Kind:
    for phrase, kind in _REMINDERS.items():
        if phrase in reminder[:300]:
            return kind
    return "notice"


def _author(kind: Kind, text: str) -> str | None:
    if kind == "report" and (found := _AUTHOR.search(text, 0, 600)):
        return found[1] or found[2]
    return None
