"""Artifacts that a harness or a person pasted into a message, under a label that names them."""

import re
from collections.abc import Iterator

from inview.models.context.deliveries.delivery import Delivery, How
from inview.models.context.text.names import canonical, is_file_name, is_url
from inview.models.context.text.scanning import Sieve
from inview.models.facts.trace import Block

_DOCUMENT_ID = re.compile(r"(?=.*[A-Za-z])(?=.*\d)\S+")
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
_MAY_HAVE_LABEL = Sieve(
    r"(?m)<(?:file|doc|source|attachment|page|article|resource)|^Contents of |^(?:==>|---|===) .* (?:<==|---|===)$"
    r"|(?:Address|URL|url): https?://|^(?:#+ |File: )?\S+\n+```|\A# AGENTS|\ABase directory"
)


def pasted_deliveries(number: int, block: Block) -> Iterator[Delivery]:
    """The artifacts in a block. Nothing says whether all of one was pasted, so each is a part that may be whole."""
    if block.kind not in _CARRIERS or not _MAY_HAVE_LABEL.passes(block.text):
        return
    for label in _LABELS.finditer(block.text):
        name = f"{label['skill'].strip()}/SKILL.md" if label["skill"] else label[label.lastgroup or 0]
        if is_file_name(name) or is_url(name):
            yield Delivery(canonical(name), number, "part", How.PASTED, may_be_whole=True)
        elif label["tag"] and _DOCUMENT_ID.fullmatch(name):
            yield Delivery(name, number, "part", How.PASTED, may_be_whole=True, is_id=True)
