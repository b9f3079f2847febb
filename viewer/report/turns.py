"""The turns around a finding, as a table for a report."""

from inview.models.results.transcript.entries import Entry
from inview.models.results.transcript.reading import RunTranscript
from inview.models.rules.findings import Finding
from inview.viewer.report.display_table import DisplayTable
from inview.viewer.report.document import Inline
from inview.viewer.wording import transcript as words
from inview.viewer.wording.redaction import Redactor

_SPEECH_LENGTH = 280
_CALL_LENGTH = 120


def turns_around(transcript: RunTranscript, finding: Finding, redactor: Redactor) -> DisplayTable[Inline]:
    """An arrow marks the finding's own turn."""
    trace = transcript.analysis.trace
    own = transcript.entries[transcript.place_of_finding(finding)]
    rows: list[list[Inline]] = []
    for entry in transcript.around(finding):
        arrow = "→ " if entry is own else ""
        who = redactor.text(entry.call.tool, 40) if entry.call else words.title(trace, entry)
        rows.append([f"{arrow}{entry.step.number}", who, _text(transcript, entry, redactor)])
    return DisplayTable([">Step", "Turn", "What happened"], rows)


def _text(transcript: RunTranscript, entry: Entry, redactor: Redactor) -> str:
    trace = transcript.analysis.trace
    gist = words.gist(trace, entry, redactor.text)
    if entry.is_answer or not entry.call:
        return redactor.text(gist, _SPEECH_LENGTH)
    outcome = transcript.outcome(entry)
    failure = f"{outcome}: " if outcome in ("failed", "refused") else ""
    result = redactor.text(words.result_gist(trace, entry, redactor.text), _CALL_LENGTH) or "no result in the log"
    return redactor.text(f"{redactor.text(gist, _CALL_LENGTH)} ⇒ {failure}{result}")
