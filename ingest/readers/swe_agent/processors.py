"""SWE-agent's history processors: their placeholders, and a replay of them for files that store no inputs."""

import re
from typing import Any

from inview.ingest.assembly.transcript import Transcript
from inview.ingest.decoders.parts import Part
from inview.ingest.files.anomalies import Place
from inview.ingest.files.documents import member
from inview.ingest.files.records import Json, as_text
from inview.models.facts import runs

_LAST_N = "last_n_observations"
_PLACEHOLDERS = {
    _LAST_N: re.compile(r"\AOld (?:environment )?output"),
    "closed_window": re.compile(r"^Outdated window with [0-9]{1,7} lines omitted", re.MULTILINE),
}
_REPLAYED = ("default", "cache_control", "tag_tool_call_observations", _LAST_N)
# What the stock configurations of 0.x kept. Their files do not say which was used.
_STOCK_KEEPS = 5


def placeholder_rule(text: str) -> str | None:
    return next((rule for rule, pattern in _PLACEHOLDERS.items() if pattern.search(text, 0, 1500)), None)


class HistoryProcessors:
    def __init__(self, transcript: Transcript, configured: Any) -> None:
        self.transcript = transcript
        self.configured = configured if isinstance(configured, list) else None
        self.rule: Json = next((one for one in self.configured or () if member(one, "type") == _LAST_N), {})
        self.results: list[list[int]] = []
        """The blocks of each observation after the task. Empty for one that is kept for good or already gone."""
        self.due: list[list[int]] = []
        """Observations whose tags ask for them to go before the next call."""
        self.passed = 0
        """How many of `results` have fallen out of the last n."""

    @property
    def known(self) -> bool:
        """Whether the replayed history is what the model got."""
        if self.configured is None:
            return len(self.results) <= _STOCK_KEEPS
        return all(member(one, "type") in _REPLAYED for one in self.configured)

    def add(self, message: Json, parts: list[Part], place: Place) -> None:
        if not parts or parts[0].kind != "tool_result":
            self.transcript.add(parts, place)
            return
        tags = set(map(as_text, message["tags"])) if isinstance(message.get("tags"), list) else set()
        keep = tags.intersection(self.rule.get("always_keep_output_for_tags", ["keep_output"]))
        remove = tags.intersection(self.rule.get("always_remove_output_for_tags", ["remove_output"]))
        numbers = self.transcript.add(parts, place)
        self.results.append([] if keep or remove else numbers)
        if remove:
            self.due.append(numbers)

    def apply(self, place: Place) -> None:
        if not self.rule:
            return
        polling = self.rule.get("polling") or 1
        # The task counts as the first observation, and is never removed.
        reach = max(self.passed, (len(self.results) + 1) // polling * polling - self.rule["n"] - 1)
        due = [*self.due, *filter(None, self.results[self.passed : reach])]
        self.due = []
        self.passed = reach
        for numbers in due:
            self._elide(numbers, place)

    def _elide(self, numbers: list[int], place: Place) -> None:
        result = self.transcript.builder.part(numbers[0])
        text = f"Old environment output: ({len(result.text.splitlines())} lines omitted)"
        placeholder = result._replace(text=text, artifact=None, lines=(), total_lines=None)
        self.transcript.clear(numbers, placeholder, place)
        if runs.holds(self.transcript.parent_input(), numbers[0]):
            self.transcript.cut("cleared", _LAST_N, numbers)
