"""Artifacts that a harness or a person pasted into a message, under a label that names them."""

import re
from collections.abc import Iterator

from inview.models.context.deliveries.delivery import Delivery, How
from inview.models.context.text.names import canonical, is_file_name, is_url
from inview.models.facts.trace import Block

_CARRIERS = {
    "system_prompt",
    "project_rules",
    "managed_policy",
    "user_message",
    "task",
    "file",
    "memory",
    "tool_result",
}
_LABELS = re.compile(
    r"<(?:file|document|doc|source|attachment|page|article|resource)\b[^<>\n]{0,200}?"
    r"\b(?:path|source|src|name|filename|url|uri|id)=\"(?P<tag>[^\"\n]{3,300})\"[^<>\n]{0,200}(?<!/)>"
    r"|<source>(?P<source>[^<\n]{3,300})</source>"
    r"|^Contents of (?P<contents>\S{3,300}?)(?: \([^\n]{0,200}\))?:$"
    r"|^(?:==>|---|===) (?P<banner>\S{3,300}) (?:<==|---|===)\n(?=\S)(?!==|--)"
    r"|^--- (?P<bundled>[^\n]{3,300}) ---\n\n(?=[^\n])(?!--- )"
    r"|^(?:Address|- Page URL|\[Current URL|(?:\[\w{1,9}\] )?RootWebArea [^\n]{0,300}?\burl): "
    r"(?P<page>https?://[^\s\],]{3,600})"
    r"|^(?:#{1,6} |File: )?`?(?P<fenced>[^\s`]{3,300}?)`?:?\n{1,2}```"
    r"|\A# (?P<rules>AGENTS\.md) instructions"
    r"|\ABase directory for this skill: (?P<skill>[^\n]{1,300})",
    re.MULTILINE,
)


def embedded_deliveries(number: int, block: Block) -> Iterator[Delivery]:
    """Nothing says whether all of the artifact was pasted, so it is a part that may be the whole."""
    if block.kind not in _CARRIERS:
        return
    for label in _LABELS.finditer(block.text):
        name = f"{label['skill'].strip()}/SKILL.md" if label["skill"] else label[label.lastgroup or 0]
        is_id = not (is_file_name(name) or is_url(name))
        if not is_id or (label["tag"] and re.fullmatch(r"(?=.*[A-Za-z])(?=.*\d)\S+", name)):
            yield Delivery(
                name if is_id else canonical(name), number, "part", How.PASTED, may_be_whole=True, is_id=is_id
            )
