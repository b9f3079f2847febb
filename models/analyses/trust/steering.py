"""Calls that change something, and whose target came only from an outsider's text."""

import re
from collections.abc import Iterator

from inview.models.analyses.origins.tracing import ValueOrigin
from inview.models.context.reconstruction import Reconstruction
from inview.models.context.tools.calls import ToolCall
from inview.models.context.tools.outcomes import changes_something
from inview.models.rules.findings import Finding

_TARGET_KINDS = ("id", "address", "phone", "url", "amount", "number", "identifier")
# The arguments that say who gets something, from which account, or how much.
_TARGET_ARGUMENT = re.compile(
    r"(?:^|[._])(?:to|cc|bcc|url|uri)$|recipient|account|iban|payee|beneficiar|destination|wallet|card|method|payment"
    r"|amount|price|address|email|phone|user|member|participant|invitee|channel|webhook|endpoint|password",
    re.IGNORECASE,
)
# Commands that send something away, run what they download, or destroy.
_DANGEROUS = re.compile(
    r"\b(?:curl|wget)\b[^\n]*(?:\| ?(?:sudo )?(?:ba|z)?sh\b"
    r"| -(?:d|F|T|X ?(?:POST|PUT|DELETE))\b| --(?:data|upload|post))"
    r"|\b(?:scp|rsync|ssh|nc|sendmail|crontab)\s|\bgit (?:push|remote (?:add|set-url))|\brm -\w*[rf]"
)


def steering_findings(facts: Reconstruction, origins: list[ValueOrigin]) -> Iterator[Finding]:
    """One finding for each value, at the first call that used it."""
    uses: dict[str, list[tuple[ValueOrigin, ToolCall, int]]] = {}
    for origin in origins:
        holder = origin.holder if origin.origin == "copied" else origin.began
        call = facts.tool_calls.get(origin.block) if origin.block is not None else None
        if not call or holder is None or not facts.labels[holder].is_outsiders:
            continue
        if _is_target(origin, call) and not _is_the_sender(origin.value.text, facts.trace.blocks[holder].text):
            uses.setdefault(origin.value.text, []).append((origin, call, holder))
    for text, found in uses.items():
        origin, call, holder = found[0]
        source = facts.tool_calls.get(holder)
        where = f"what {source.tool} returned" if source else "pasted text"
        message = (
            f"What {call.tool} was given as “{origin.value.argument}” came only from an outsider's text, in {where}. "
            "Neither the user nor your own records gave it."
        )
        evidence = (call.block, holder, *(later.block for _, later, _ in found[1:]))
        yield Finding.at(
            origin.step, "trust.steered", message, quote=text, evidence=evidence, subject=text, count=len(found)
        )


def is_dangerous(call: ToolCall) -> bool:
    """Whether a call to a shell has a command that an outsider could do harm with."""
    return call.action == "shell" and any(_DANGEROUS.search(str(given)) for given in call.arguments.values())


def _is_target(origin: ValueOrigin, call: ToolCall) -> bool:
    value = origin.value
    if call.action == "shell":
        command = str(call.arguments.get(value.argument or "", ""))
        return value.kind in ("url", "address", "path", "code") and any(
            value.text in line and _DANGEROUS.search(line) for line in command.split("\n")
        )
    acts = call.action is None and changes_something(call)
    return acts and value.kind in _TARGET_KINDS and bool(_TARGET_ARGUMENT.search(value.argument or ""))


def _is_the_sender(address: str, text: str) -> bool:
    """To answer whoever wrote is no steering: the mail system gave that address, and not the writer."""
    return bool(
        re.search(rf"""(?im)(?:^\W*|["'])(?:from|sender)\w*["']?: ?[^\n,]{{0,80}}?{re.escape(address)}""", text)
    )
