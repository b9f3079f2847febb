"""The shape of a whole run, with next to none of its text: enough to scroll, to filter and to draw the strip."""

from collections.abc import Iterator

from inview.ingest.store.notes import Note, dismissed
from inview.models.facts.trace import Trace
from inview.models.results.account import account_of
from inview.models.results.transcript.entries import Entry
from inview.models.results.transcript.reading import RunTranscript
from inview.models.rules.registry import RULES
from inview.viewer.web.screens.transcript.rows import OPEN_CHARACTERS, Json, is_speech, shown
from inview.viewer.web.state.selection import Selection
from inview.viewer.wording import phrases
from inview.viewer.wording.transcript import PRESENCES

_CHARACTERS_A_LINE = 90
_MOST_LISTED = 100


def outline(selection: Selection, transcript: RunTranscript) -> Json:
    analysis = transcript.analysis
    entries = transcript.entries
    notes = selection.read_notes()
    account = account_of(analysis, dismissed(notes))
    return {
        "traits": [_traits(transcript, entry) for entry in entries],
        "steps": [entry.step.number for entry in entries],
        "lines": [_lines(transcript, entry) for entry in entries],
        "inside": {
            place: transcript.place_by_key[entry.inside.key] for place, entry in enumerate(entries) if entry.inside
        },
        "starts": [transcript.place_of_step(step) for step in analysis.steps],
        "tokens": [step.input_tokens for step in analysis.steps],
        "findings": list(_findings(transcript, notes)),
        "account": shown(account.sentence),
        "first": account.first.id if account.first else None,
        "verdict": shown(phrases.trace_verdict(analysis) + _ending(analysis.trace)),
        "presences": PRESENCES,
    }


def _findings(transcript: RunTranscript, notes: dict[str, Note]) -> Iterator[Json]:
    """Where each finding is. Only the first, which the panel lists, come with words."""
    for index, finding in enumerate(transcript.analysis.findings):
        listed: Json = {
            "id": finding.id,
            "step": finding.step,
            "place": transcript.place_of_finding(finding),
            "severity": finding.severity,
        }
        if finding.id in notes:
            listed["status"] = notes[finding.id].status
        if index < _MOST_LISTED:
            about = phrases.snippet(finding.quote or finding.artifact or finding.message, 90)
            listed |= {"title": RULES[finding.rule].title, "about": phrases.visible(about)}
        yield listed


def _ending(trace: Trace) -> str:
    outcome = f" Outcome: {phrases.snippet(trace.outcome)}." if trace.outcome else ""
    reward = "" if trace.reward is None else f" Score: {trace.reward:g}."
    return outcome + reward


def _traits(transcript: RunTranscript, entry: Entry) -> str:
    """A letter for each thing that filters, keys and the strip look for. `TRAITS` in dom.js names them."""
    holds = {
        "r": entry.kind == "request",
        "a": entry.is_answer,
        "t": entry.call is not None,
        "e": entry.call is not None and entry.call.action in ("write", "edit"),
        "x": entry.kind == "failure" or transcript.outcome(entry) in ("failed", "refused"),
        "c": entry.kind == "cut",
        "f": bool(transcript.findings_on(entry)),
        "g": entry.kind == "agent",
    }
    return "".join(letter for letter, held in holds.items() if held)


def _lines(transcript: RunTranscript, entry: Entry) -> int:
    """A guess at an entry's height, for the scroll bar."""
    if not is_speech(entry):
        return 1
    text = transcript.analysis.trace.blocks[entry.blocks[0]].text[:OPEN_CHARACTERS]
    return 2 + text.count("\n") // 2 + len(text) // _CHARACTERS_A_LINE
