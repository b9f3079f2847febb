"""A transcript: the entries of a run, with the findings and the values' origins that belong to each."""

import heapq
import json
import re
from collections import defaultdict
from functools import cached_property

from inview.models.analyses.origins.tracing import ValueOrigin
from inview.models.analyses.pruning.needs import Need
from inview.models.context.departures import Departure
from inview.models.context.search import spellings_of
from inview.models.context.steps import Step
from inview.models.context.tools.outcomes import CallOutcome
from inview.models.facts import runs
from inview.models.facts.errors import InviewError
from inview.models.results.analysis import Analysis
from inview.models.results.transcript.entries import Entry, lay_out
from inview.models.results.transcript.view import StepView
from inview.models.rules.findings import Finding


class RunTranscript:
    """A run in reading order. A `place` is a position in `entries`."""

    def __init__(self, analysis: Analysis) -> None:
        self.analysis = analysis
        self.entries = lay_out(analysis)
        self.place_by_key = {entry.key: place for place, entry in enumerate(self.entries)}
        self.place_by_block = {number: place for place, entry in enumerate(self.entries) for number in entry.blocks}
        self._places_by_step: dict[int, list[int]] = defaultdict(list)
        for place, entry in enumerate(self.entries):
            if entry.kind != "agent":
                self._places_by_step[entry.step.number].append(place)

    def step_named(self, name: str) -> Step:
        """The step with this id or number."""
        steps = self.analysis.steps
        number = self.analysis.trace.step_numbers.get(name)
        if number is None and re.fullmatch("[0-9]{1,9}", name):
            number = int(name)
        if number is None or not 1 <= number <= len(steps):
            raise InviewError(f"this trace has no step {name}; its steps are 1 to {len(steps)}")
        return steps[number - 1]

    def block_named(self, name: str) -> int:
        """The number of the block with this id."""
        if name not in self.analysis.trace.block_numbers:
            raise InviewError(f"this trace has no block {name}")
        return self.analysis.trace.block_numbers[name]

    def entries_of(self, step: Step) -> list[Entry]:
        """What was cut before a call, what was new in its input, and its response with the results."""
        return [self.entries[place] for place in self._places_by_step[step.number]]

    def place_of_step(self, step: Step) -> int:
        """Where a step's response starts."""
        places = self._places_by_step[step.number]
        for place in places:
            entry = self.entries[place]
            if entry.kind in ("failure", "blank") or any(runs.holds(step.call.output, n) for n in entry.blocks):
                return place
        return places[-1]

    def view(self, step: Step) -> StepView:
        return StepView(self.analysis, step)

    def outcome(self, entry: Entry) -> CallOutcome | None:
        return self.analysis.outcomes[entry.call.block] if entry.call else None

    def was_sent(self, number: int) -> bool:
        """Whether any model call got the block, or wrote it."""
        return number in self.analysis.first_step_by_block

    def foremost(self, numbers: list[int], most: int) -> list[int]:
        """A few of the blocks, in order: the user's first and latest words, and then the largest."""
        said = [number for number in numbers if self.analysis.labels[number].source == "user_input"]
        largest = heapq.nlargest(most, numbers, key=self.analysis.size)
        return sorted(list(dict.fromkeys(said[:1] + said[-1:] + largest))[:most])

    def needs_after(self, cut: Departure) -> list[Need]:
        """What a cut dropped that a later step needed."""
        return [need for need in self.analysis.needs if need.cut is cut]

    def steps_that_lost(self, number: int) -> list[int]:
        """The steps at which a cut took the block."""
        return self._cut_steps_by_block.get(number, [])

    def origins_in(self, entry: Entry) -> list[ValueOrigin]:
        return [origin for number in entry.blocks for origin in self._origins_by_block.get(number, [])]

    def findings_on(self, entry: Entry) -> list[Finding]:
        return self._findings_by_key.get(entry.key, [])

    def place_of_finding(self, finding: Finding) -> int:
        """The entry that has the words at fault; else the cut, the evidence or the response at the finding's step."""
        step = self.analysis.steps[finding.step - 1]
        written = list(runs.members(step.call.output))
        evidence = [number for number in finding.evidence if number in written or runs.holds(step.entered, number)]
        if finding.quote:
            spellings = (finding.quote, json.dumps(finding.quote, ensure_ascii=False)[1:-1])
            for number in evidence + written:
                if any(spelling in self.analysis.trace.blocks[number].text for spelling in spellings):
                    return self.place_by_block[number]
        for place in self._places_by_step[step.number]:
            cut = self.entries[place].cut
            if cut and finding.evidence and finding.evidence[0] in cut.blocks:
                return place
        return self.place_by_block[evidence[0]] if evidence else self.place_of_step(step)

    def around(self, finding: Finding, before: int = 3, after: int = 1) -> list[Entry]:
        """A finding's entry, with the turns of the same agent on each side."""
        place = self.place_of_finding(finding)
        earlier = self._turns(finding.agent, range(place - 1, -1, -1), before)
        later = self._turns(finding.agent, range(place + 1, len(self.entries)), after)
        return [*reversed(earlier), self.entries[place], *later]

    def search(self, text: str) -> list[int]:
        """The blocks that hold the text, in reading order. Case and the white space around it do not count."""
        if not text.strip():
            return []
        pattern = re.compile(spellings_of(text.strip()), re.IGNORECASE)
        blocks = self.analysis.trace.blocks
        return [number for entry in self.entries for number in entry.blocks if pattern.search(blocks[number].text)]

    def _turns(self, agent: str, places: range, most: int) -> list[Entry]:
        turns: list[Entry] = []
        for place in places:
            if len(turns) == most:
                break
            entry = self.entries[place]
            if entry.step.call.agent == agent and entry.kind not in ("setup", "context", "reasoning", "blank", "agent"):
                turns.append(entry)
        return turns

    @cached_property
    def _cut_steps_by_block(self) -> dict[int, list[int]]:
        steps = defaultdict(list)
        for cut in self.analysis.pruning:
            for number in cut.blocks:
                steps[number].append(cut.step)
        return steps

    @cached_property
    def _origins_by_block(self) -> dict[int | None, list[ValueOrigin]]:
        origins = defaultdict(list)
        for origin in self.analysis.origins:
            origins[origin.block].append(origin)
        return origins

    @cached_property
    def _findings_by_key(self) -> dict[str, list[Finding]]:
        findings = defaultdict(list)
        for finding in self.analysis.findings:
            findings[self.entries[self.place_of_finding(finding)].key].append(finding)
        return findings
