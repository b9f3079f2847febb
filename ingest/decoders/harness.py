"""Text that a harness sends under the user's or the developer's role, known by how it starts."""

import re
from collections.abc import Iterator

from inview.ingest.decoders.parts import Part
from inview.models.facts.taxonomy import Kind, Role

_OPEN, _CLOSE = "<system-reminder>", "</system-reminder>"

# A sentence that opens a harness's message, with what must follow it. Without that it is someone's own words.
_SENTENCES: list[tuple[re.Pattern[str], Kind]] = [
    (re.compile(r"Base directory for this skill: ?\S"), "project_rules"),
    (re.compile(r"This session is being continued from a previous conversation"), "summary"),
    (re.compile(r"\[Request interrupted[^\]\n]*\]\s*\Z"), "notice"),
    (re.compile(r"# AGENTS\.md instructions(?: for .+)?(?:\r?\n|\Z)"), "project_rules"),
    (re.compile(r"Another language model started to solve this problem"), "summary"),
    (re.compile(r"Observation:|OBSERVATION:"), "tool_result"),
    # AutoGen's code executor
    (re.compile(r"exitcode: -?\d+ \(execution (?:succeeded|failed)\)\s+Code output:"), "tool_result"),
]
_TAGS: dict[str, Kind] = {
    # Claude Code
    "local-command-caveat": "notice",
    "ide_opened_file": "notice",
    "local-command-stdout": "command_output",
    "local-command-stderr": "command_output",
    "bash-stdout": "command_output",
    "bash-stderr": "command_output",
    "task-notification": "report",
    "teammate-message": "report",
    "total_tokens": "budget_notice",
    # Codex
    "user_instructions": "project_rules",
    "skill": "project_rules",
    "skills_instructions": "project_rules",
    "apps_instructions": "project_rules",
    "plugins_instructions": "project_rules",
    "environment_context": "notice",
    "turn_aborted": "notice",
    "recommended_plugins": "notice",
    "user_shell_command": "command_output",
    "subagent_notification": "report",
    "user_action": "report",
    # Agents that call tools in plain text, and get the result as a user message
    "observation": "tool_result",
    "returncode": "tool_result",
    "tool_response": "tool_result",
    "tool_result": "tool_result",
}
_TAG = re.compile(r"<([\w-]+)>|<(teammate-message) ")
# Harnesses write more after these. Every other tag closes at the end of its message, or before another tag.
_TAGS_WITH_SEQUEL = {"task-notification", "teammate-message", "total_tokens"}
_NUMBERED = re.compile(r" *\d+[→\t]")
_FENCE = re.compile(r"^ {0,3}(?:```|~~~)", re.MULTILINE)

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
            continue
        marked, tag = _marker(piece.lstrip())
        # A harness that vouches for its tags calls tools through the API, so the user typed this.
        if marked is None or (marked == "tool_result" and vouched):
            parts.append(Part(plain, role, piece))
        else:
            parts.append(Part(marked, role, piece, tag, tagged=tagged, author=_author(marked, piece)))
    return parts


def as_typed(part: Part) -> Part:
    """Gives the user back a message that only looks like a tool's result. Use it where no result comes as one."""
    if part.kind == "tool_result" and part.tagged and part.role == "user":
        return part._replace(kind="user_message", label=None, tagged=False)
    return part


def with_typed_messages(history: list[Part]) -> list[Part]:
    """A whole history in which a user message is a tool's result only if the model wrote a call in its text.

    It cannot have before its first turn, and does not where it calls tools through the API.
    """
    if not any(part.tagged for part in history):
        return history
    checked = []
    has_replied = uses_api = False
    for part in history:
        has_replied = has_replied or part.role == "assistant"
        uses_api = uses_api or part.role == "tool"
        checked.append(part if has_replied and not uses_api else as_typed(part))
    return checked


def _marker(text: str) -> tuple[Kind | None, str | None]:
    """What a harness's marker at the start says that a text is, and the marker's tag if it is one."""
    if opening := _TAG.match(text):
        tag = opening[1] or opening[2]
        if tag not in _TAGS:
            return None, None
        _, closing, sequel = text.rpartition(f"</{tag}>")
        ends_with_it = not sequel.strip() or sequel.lstrip().startswith("<")
        if _TAGS[tag] == "tool_result" or (closing and (ends_with_it or tag in _TAGS_WITH_SEQUEL)):
            return _TAGS[tag], tag
        return None, None
    return next((kind for sentence, kind in _SENTENCES if sentence.match(text)), None), None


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


def with_whole_results(parts: list[Part]) -> list[Part]:
    """Undoes `split_result` in one message's parts, where the sender is not known to append reminders.

    A reminder after numbered lines stays apart: as a line of the file, it would have a number too.
    """
    whole: list[Part] = []
    result = 0
    for part in parts:
        if part.role == "tool" and part.tagged and not _NUMBERED.match(whole[result].text):
            whole[result] = whole[result]._replace(text=whole[result].text + part.text)
            continue
        if part.role == "tool" and not part.continues:
            result = len(whole)
        whole.append(part)
    return whole


def _pieces(text: str) -> Iterator[tuple[str, bool]]:
    """The text, cut around each reminder that starts a line outside a code block. Blank gaps go with the reminder."""
    done = search = fences = 0
    while (start := text.find(_OPEN, search)) >= 0 and (close := text.find(_CLOSE, start)) >= 0:
        fences += len(_FENCE.findall(text, search, start))
        search = close + len(_CLOSE)
        before = text[done:start]
        in_code = fences % 2 == 1 and _FENCE.search(text, search)
        if in_code or (before.strip() and not before.endswith("\n")):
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
