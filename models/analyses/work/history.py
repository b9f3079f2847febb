"""What a run has done so far, kept up to date as its blocks come, so that no report has to go through all of it."""

import re
from collections import defaultdict, deque

from inview.models.analyses.work.attempts import Attempt
from inview.models.analyses.work.deeds import DEEDS, Deed
from inview.models.context.reconstruction import Reconstruction
from inview.models.context.steps import Step

# How far back a report is held against single calls. Of older ones, only that they were made is kept.
_MOST_RECENT = 100
_OWN_OR_IDLE = ("reply", "reasoning", "tool_call", "tool_definition", "tool_preamble")


class History:
    """The calls of all agents, since one may report what another did."""

    def __init__(self, facts: Reconstruction) -> None:
        self._facts = facts
        self._seen: set[int] = set()
        self.recent: deque[Attempt] = deque(maxlen=_MOST_RECENT)
        self.this_turn: deque[Attempt] = deque(maxlen=_MOST_RECENT)
        """The calls since the user last spoke."""
        self.last_request = ""
        self.is_whole = True
        """No summary stands in for work that the log may lack."""
        self.any_call_worked = False
        self.has_media = False
        """The agent was given a picture or a recording."""
        self.files: dict[str, list[str]] = defaultdict(list)
        """By a file's name without its folder, the calls' texts that wrote it."""
        self._created: set[str] = set()
        self._attempts: list[Attempt] = []
        self._texts: dict[str, list[str]] = defaultdict(list)
        self._texts_searched: dict[tuple[re.Pattern[str], str], int] = {}
        self._attempts_searched: dict[Deed | None, int] = dict.fromkeys((*DEEDS, None), 0)

    def add(self, number: int, step: Step) -> None:
        if number in self._seen:
            return
        self._seen.add(number)
        block = self._facts.trace.blocks[number]
        if block.kind == "summary":
            self.is_whole = False
        if block.media:
            self.has_media = True
        if block.kind == "user_message":
            self.this_turn.clear()
            self.last_request = block.text
        call = self._facts.tool_calls.get(number)
        if block.kind == "tool_result" and not call:
            self.any_call_worked = True
        if block.kind == "tool_result" and call:
            if self._facts.outcomes[call.block] == "succeeded":
                self._texts["results"].append(block.text)
        elif block.kind not in _OWN_OR_IDLE:
            self._texts["rules" if block.role == "system" else "messages"].append(block.text)
        if call and number == next(iter(call.results), call.block) and not call.answer:
            self._add_attempt(Attempt(self._facts, call, step))

    def _add_attempt(self, attempt: Attempt) -> None:
        self._attempts.append(attempt)
        self.recent.append(attempt)
        self.this_turn.append(attempt)
        if not attempt.failed:
            self.any_call_worked = True
        if attempt.written_file:
            parts = [attempt.script, *(value for value in attempt.call.arguments.values() if isinstance(value, str))]
            name = attempt.written_file.rpartition("/")[2]
            self.files[name].append("\n".join(dict.fromkeys(parts)))
            if not attempt.edits_in_place:
                self._created.add(name)

    @property
    def is_all_recent(self) -> bool:
        return len(self._attempts) == len(self.recent)

    def created(self, edit: Attempt) -> bool:
        """Whether the file that is edited is one that the agent made."""
        return (edit.written_file or "").rpartition("/")[2] in self._created

    def was_told(self, pattern: re.Pattern[str], where: str) -> bool:
        """Whether the "rules", the "messages" or the "results" so far hold the pattern. Each text is searched once."""
        texts = self._texts[where]
        place = self._texts_searched.get((pattern, where), 0)
        while place < len(texts) and not pattern.search(texts[place]):
            place += 1
        self._texts_searched[pattern, where] = place
        return place < len(texts)

    def may_have_done(self, deed: Deed) -> bool:
        """Whether any call that did not fail could have done it."""
        attempts = self._attempts
        place = self._attempts_searched[deed]
        while place < len(attempts) and not _may_have_done(attempts[place], deed):
            place += 1
        self._attempts_searched[deed] = place
        return place < len(attempts)

    def may_have_run_code(self) -> bool:
        place = self._attempts_searched[None]
        while place < len(self._attempts) and not self._attempts[place].may_run_code:
            place += 1
        self._attempts_searched[None] = place
        return place < len(self._attempts)


def _may_have_done(attempt: Attempt, deed: Deed) -> bool:
    return not attempt.surely_did_nothing and deed.may_be_done_by(attempt)
