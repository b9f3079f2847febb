"""Tells a tool that speaks to the user from one that acts, or writes to somebody else."""

import re
from functools import lru_cache
from typing import Any

from inview.models.context.conventions import tool_habits

_SPEECH = frozenset(
    {"answer", "ask", "chat", "inform", "message", "notify", "reply", "respond", "response", "say", "speak", "tell"}
)
_ENDING = frozenset({"complete", "completion", "done", "final", "finish", "terminate"})
_LISTENERS = frozenset({"user", "customer", "human", "client", "caller"})
# Words that leave a name's sense as it is. With any other, such as `slack` or `delete`, the tool has another job.
_FILLERS = frozenset(
    """a and attempt direct display followup give output provide question report result return send show submit task
    text the to tool with""".split()  # noqa: SIM905
)
_DESCRIBED = re.compile(
    r'"description": ?"(?:Use this(?: tool| function)? to |This (?:tool|function) )?'
    r"(?:(?:send|show|give|return|provide|present|deliver|display|post|write)s? (?:\w+ ){0,3}"
    r"(?:message|reply|response|answer|text|summary|update)s? (?:back |directly )?to"
    r"|(?:repl(?:y|ies)|responds?|speaks?|talks?|says? \w+) (?:back |directly )?to|tells?|answers?)"
    r" the (?:end.)?(?:user|customer|caller)\b(?!'s (?!question|request))",
    re.IGNORECASE,
)
_RECIPIENT_KEY = re.compile(
    r"to|cc|target|(?:recipient|receiver|channel|e?mail|phone|agent|address|room|subject).*", re.IGNORECASE
)
_PROSE_KEYS = (
    *("message", "text", "answer", "final_answer", "response", "reply", "content", "body", "msg", "result"),
    *("summary", "output", "question", "input"),
)


def name_words(tool: str) -> list[str]:
    """The words of a tool's name, without its server's prefix."""
    return [word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+", tool.rpartition("__")[2])]


def described_as_speaking(definition: str) -> bool:
    return bool(_DESCRIBED.search(definition, 0, 400))


def words_to_user(tool: str, arguments: dict[str, Any], *, described: bool) -> str:
    """The prose that a call hands to the user, or nothing. `described` is what its tool's definition says."""
    keys: tuple[str, ...] = (tool_habits(tool).answer_key,)
    if _speaks(tool, arguments, described):
        keys += _PROSE_KEYS
        if len(arguments) == 1:
            keys += tuple(arguments)
    return next((arguments[key] for key in keys if isinstance(arguments.get(key), str)), "")


def _speaks(tool: str, arguments: dict[str, Any], described: bool) -> bool:
    if not (described or _named_as_speaking(tool)):
        return False
    recipients = [value for key, value in arguments.items() if value and _RECIPIENT_KEY.fullmatch(key)]
    return all(str(recipient).lower() in _LISTENERS for recipient in recipients)


@lru_cache(maxsize=2**10)
def _named_as_speaking(tool: str) -> bool:
    words = set(name_words(tool))
    if not words <= _SPEECH | _ENDING | _LISTENERS | _FILLERS:
        return False
    return bool(words & (_SPEECH | _ENDING)) or (bool(words & _LISTENERS) and "to" in words)
