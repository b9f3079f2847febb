"""One entry of a transcript, as the browser draws it. Each text is masked before it is shortened."""

import json
from contextlib import suppress
from typing import Any, Literal

from inview.models.analyses.pruning.needs import Need
from inview.models.context.tools.calls import ToolCall
from inview.models.facts.trace import MAIN
from inview.models.results.transcript.calls import as_text, diff_of
from inview.models.results.transcript.entries import Entry
from inview.models.results.transcript.reading import RunTranscript
from inview.models.rules.findings import Finding
from inview.models.rules.registry import RULES
from inview.viewer.web.screens.transcript.prose import prose_tree
from inview.viewer.wording import palette, phrases
from inview.viewer.wording import transcript as words
from inview.viewer.wording.glossary import label_of
from inview.viewer.wording.masking import mask

Json = dict[str, Any]
Depth = Literal["folded", "open", "whole"]

OPEN_CHARACTERS = 3000
MOST_CHARACTERS = 300_000
_MOST_MARKDOWN = 40_000
_MOST_VALUES = 400
_MOST_NEEDS = 5
_MOST_EVIDENCE = 40
_PROSE = ("reply", "reasoning", "summary", "report")


def shown(text: str) -> str:
    return phrases.visible(mask(text))


def is_speech(entry: Entry) -> bool:
    """Whether it is part of the conversation itself, and so is open from the start."""
    return entry.kind in ("request", "reply") or entry.is_answer


def row(transcript: RunTranscript, place: int, depth: Depth | None) -> Json:
    """With no `depth`, the entry is as it first appears."""
    entry = transcript.entries[place]
    trace = transcript.analysis.trace
    findings = transcript.findings_on(entry)
    depth = depth or _usual_depth(transcript, entry)
    limit = {"folded": 0, "open": OPEN_CHARACTERS, "whole": MOST_CHARACTERS}[depth]
    drawn = {
        "place": place,
        "key": entry.key,
        "kind": entry.kind,
        "depth": depth,
        "speech": is_speech(entry),
        "title": _line(words.title(trace, entry), 60),
        "gist": _line(words.gist(trace, entry), 300),
        "agent": _agent_name(transcript, entry),
        "parts": [_part(transcript, entry, number, limit) for number in entry.blocks],
        "findings": [_finding(transcript, finding) for finding in findings],
    }
    if entry.call:
        drawn["call"] = _call(transcript, entry, words.masked_call(trace, entry.call), limit)
    if entry.cut:
        drawn["took"] = block_list(transcript, list(entry.cut.blocks))
        drawn["needs"] = [_need(transcript, need) for need in transcript.needs_after(entry.cut)[:_MOST_NEEDS]]
    if limit:
        origins = transcript.origins_in(entry)[:_MOST_VALUES]
        drawn["values"] = [[shown(origin.value.text), origin.origin, origin.value.kind] for origin in origins]
    return drawn


def block_link(transcript: RunTranscript, number: int) -> Json:
    analysis = transcript.analysis
    block = analysis.trace.blocks[number]
    first_step = analysis.first_step_by_block.get(number)
    return {
        "id": block.id,
        "number": number,
        "place": transcript.place_by_block[number],
        "name": shown(words.block_line(analysis, number)),
        "step": first_step.number if first_step else None,
        "tokens": analysis.estimator.size(number, first_step.profile) if first_step else None,
        "colour": palette.SOURCES[analysis.labels[number].source],
    }


def block_list(transcript: RunTranscript, numbers: list[int], most: int = 8) -> Json:
    return {
        "count": len(numbers),
        "tokens": sum(map(transcript.analysis.size, numbers)),
        "blocks": [block_link(transcript, number) for number in transcript.foremost(numbers, most)],
    }


def _usual_depth(transcript: RunTranscript, entry: Entry) -> Depth:
    """An entry is opened as far as it takes to show the words that a finding quotes."""
    texts = [transcript.analysis.trace.blocks[number].text for number in entry.blocks]
    quotes = [finding.quote for finding in transcript.findings_on(entry) if finding.quote]
    if any(text.find(quote) + len(quote) > OPEN_CHARACTERS for quote in quotes for text in texts):
        return "whole"
    return "open" if is_speech(entry) or (quotes and texts) else "folded"


def _line(text: str, length: int) -> str:
    return phrases.visible(phrases.snippet(text, length))


def _agent_name(transcript: RunTranscript, entry: Entry) -> str | None:
    trace = transcript.analysis.trace
    if entry.step.call.agent == MAIN or entry.inside or entry.kind != "reply":
        return None
    return _line(phrases.agent_names(trace)[entry.step.call.agent], 40)


def _part(transcript: RunTranscript, entry: Entry, number: int, limit: int) -> Json:
    analysis = transcript.analysis
    block = analysis.trace.blocks[number]
    label = analysis.labels[number]
    first_step = analysis.first_step_by_block.get(number)
    part: Json = {
        "number": number,
        "kind": block.kind,
        "tokens": analysis.estimator.size(number, first_step.profile) if first_step else None,
        "sent": first_step is not None,
        "leftAt": transcript.steps_that_lost(number),
    }
    if not limit or block.kind == "tool_call":
        return part
    part |= {
        "id": block.id,
        "name": _part_name(transcript, entry, number),
        "label": f"{label_of(label.source)} · {label_of(label.tier)}",
        "colour": palette.SOURCES[label.source],
        "note": shown(phrases.content_note(block) or ""),
    }
    text = shown(block.text)
    if block.kind in _PROSE:
        return part | _text(text, limit, as_prose=True)
    if block.kind in ("tool_result", "tool_definition"):
        text = _indented(text)
    return part | _text(text, limit)


def _part_name(transcript: RunTranscript, entry: Entry, number: int) -> str:
    block = transcript.analysis.trace.blocks[number]
    if block.kind == "raw_output":
        return "Full output"
    if block.kind != "tool_result":
        return shown(phrases.block_name(transcript.analysis, number))
    first_steps = transcript.analysis.first_step_by_block
    first = first_steps.get(entry.call.results[0]) if entry.call and entry.call.results else None
    own = first_steps.get(number)
    if first and own and own.number > first.number:
        return f"Result, as sent from step {own.number}"
    return "Result"


def _text(text: str, limit: int, *, as_prose: bool = False) -> Json:
    # A little over the limit is less trouble to read than a button.
    kept = text if len(text) < 1.3 * limit else text[:limit]
    hidden = len(text) - len(kept)
    if as_prose and len(kept) <= _MOST_MARKDOWN:
        return {"prose": prose_tree(kept), "hidden": hidden}
    return {"text": kept, "hidden": hidden}


def _indented(text: str) -> str:
    """A long line of JSON, laid out to be read. It is left alone if that would change more than its white space."""
    if len(text) > 120 and text[0] in "[{" and "\n" not in text:
        with suppress(ValueError, RecursionError):
            laid_out = as_text(json.loads(text), indent=2)
            if "".join(laid_out.split()) == "".join(text.split()):
                return laid_out
    return text


def _call(transcript: RunTranscript, entry: Entry, call: ToolCall, limit: int) -> Json:
    diff = shown(diff_of(call))
    signs = [line[:1] for line in diff.splitlines() if not line.startswith(("+++ ", "--- "))]
    result = words.result_gist(transcript.analysis.trace, entry)
    outcome = transcript.outcome(entry)
    # The first words of a file, or the receipt for an edit, say nothing.
    is_routine = outcome == "succeeded" and call.action in ("read", "write", "edit") and (diff or "\n" in result)
    drawn: Json = {
        "outcome": outcome,
        "result": "" if is_routine else _line(result, 200),
        "lines": len(result.splitlines()) if is_routine and not diff else None,
        "added": signs.count("+"),
        "removed": signs.count("-"),
    }
    if not limit:
        return drawn
    if call.answer:
        drawn["answer"] = _text(shown(call.answer), limit, as_prose=True)
    if diff:
        drawn["diff"] = _text(diff, limit)
    arguments = []
    for name, value in call.arguments.items():
        is_in_diff = bool(diff) and _is_content(name, value)
        if not is_in_diff and value != call.answer:
            arguments.append({"name": shown(name)} | _text(shown(as_text(value, indent=2)), limit))
    # A call that a reply spells out has been read there already.
    is_spelled_out = transcript.analysis.trace.blocks[call.block].kind != "tool_call"
    return drawn | {"arguments": [] if is_spelled_out else arguments}


def _is_content(name: str, value: object) -> bool:
    """Whether an argument of an edit holds the text that changes, as against a path or an option."""
    if name.lower().startswith(("old", "new", "content", "file_text", "edits")):
        return True
    return isinstance(value, str) and "\n" in value


def _need(transcript: RunTranscript, need: Need) -> Json:
    return {
        "text": _line(need.text, 200),
        "sign": shown(phrases.need_sign(need)),
        "step": need.step,
        "dropped": block_link(transcript, need.block),
        "neededBy": block_link(transcript, need.needed_by),
    }


def _finding(transcript: RunTranscript, finding: Finding) -> Json:
    own_blocks = transcript.entries[transcript.place_of_finding(finding)].blocks
    evidence = [number for number in finding.evidence if number not in own_blocks]
    return {
        "id": finding.id,
        "rule": finding.rule,
        "step": finding.step,
        "title": RULES[finding.rule].title,
        "severity": finding.severity,
        "message": shown(finding.message),
        "advice": RULES[finding.rule].advice,
        "quote": shown(finding.quote or ""),
        "artifact": shown(finding.artifact or ""),
        "evidence": [block_link(transcript, number) for number in evidence[:_MOST_EVIDENCE]],
        "moreEvidence": max(0, len(evidence) - _MOST_EVIDENCE),
    }
