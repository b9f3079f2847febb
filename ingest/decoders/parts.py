"""A part is a block before it has an id or a place: cheap to make, since a request log repeats each many times."""

from collections.abc import Iterable
from datetime import datetime
from typing import Any, NamedTuple

from pydantic import TypeAdapter

from inview.ingest.files.records import Json, as_text
from inview.models.facts.taxonomy import Kind, Role
from inview.models.facts.trace import Lines, Media, Time

_TIME = TypeAdapter[datetime](Time)

# Labels of parts that a client sends and that the server may keep from the model.
UNTIL_NEXT_USER_MESSAGE = "shown until the next user message"
CALLED_BY_PROGRAM = "called by a program"


class Part(NamedTuple):
    kind: Kind
    role: Role
    text: str = ""
    label: str | None = None
    tool: str | None = None
    call_id: str | None = None
    continues: bool = False
    failed: bool = False
    opaque: bool = False
    wrapped: bool = False
    tagged: bool = False
    media: Media | None = None
    artifact: str | None = None
    lines: Lines = ()
    total_lines: int | None = None
    author: str | None = None
    tokens: int | None = None
    unfamiliar: bool = False
    """Its type, which is in `label`, is one that no decoder knows."""


def cleared(result: Part) -> Part:
    """What stands in for a result that was cleared. Neither Claude Code nor the API logs the placeholder's words."""
    return Part("tool_result", "tool", "[tool result cleared]", "placeholder", call_id=result.call_id)


def written_call(tool: str, arguments: Any, call_id: str) -> Part:
    """A call that the reply before it spells out in its own text, where its tokens are already counted."""
    label = "written in the reply"
    return Part("tool_call", "assistant", as_text(arguments), label, tool, call_id, continues=True, tokens=0)


def caller_label(call: Json) -> str | None:
    """The label of a tool call that the model's program made. Its result goes to the program, not to the model."""
    caller = call.get("caller")
    return CALLED_BY_PROGRAM if isinstance(caller, dict) and caller.get("type") != "direct" else None


def as_time(value: Any) -> datetime | None:
    """ISO 8601 or Unix time. A time that cannot be read is unknown."""
    try:
        return _TIME.validate_python(value) if value else None
    except (ValueError, OverflowError):
        return None


def one_message(parts: list[Part]) -> list[Part]:
    """Marks the parts after the first as the same message, except results, which are framed one by one."""
    rest = [part if part.role == "tool" or part.continues else part._replace(continues=True) for part in parts[1:]]
    return parts[:1] + rest


def as_kind(kind: Kind, parts: Iterable[Part]) -> list[Part]:
    return [part._replace(kind=kind) for part in parts]


def as_task(part: Part, author: str | None) -> Part:
    """In a subagent's log, a user message is the task that `author` gave it."""
    return part._replace(kind="task", author=author) if part.kind == "user_message" else part
