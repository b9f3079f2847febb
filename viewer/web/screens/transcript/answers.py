"""Answers the questions that the transcript's component asks."""

import json
from collections.abc import Callable
from typing import Any

from inview.ingest.store.notes import Status, write_status
from inview.models.facts.errors import InviewError
from inview.models.results.transcript.reading import RunTranscript
from inview.viewer.web.screens.transcript.outline import outline
from inview.viewer.web.screens.transcript.panel import origin_card, step_panel
from inview.viewer.web.screens.transcript.rows import MOST_CHARACTERS, Json, row, shown
from inview.viewer.web.state.selection import Selection
from inview.viewer.web.state.urls import change

_PARAMETERS = ("step", "block", "finding", "show", "q")
_ROWS_BEFORE = 15
_ROWS_AFTER = 35
_MOST_ROWS = 200
_MOST_MATCHES = 5000
_STATUSES: dict[str | None, Status] = {"confirmed": "confirmed", "dismissed": "dismissed"}


class Answerer:
    """Each public method but `answer` is a question. An `address` holds the URL's parameters."""

    def __init__(self, selection: Selection, transcript: RunTranscript) -> None:
        self.selection = selection
        self.transcript = transcript
        self._analysis = transcript.analysis

    def answer(self, name: str, arguments: Json, *, is_new: bool, is_current: bool) -> Any:
        """None for a change that was made already, and for a question about places that have since moved."""
        changes: dict[str, Callable[..., Any]] = {"visit": self.visit, "decide": self.decide}
        lookups: dict[str, Callable[..., Any]] = {
            "locate": self.locate,
            "rows": self.rows,
            "panels": self.panels,
            "origin": self.origin,
            "search": self.search,
            "record": self.record,
        }
        if name in changes:
            return changes[name](**arguments) if is_new else None
        if name == "open":
            return self.open(**arguments)
        return lookups[name](**arguments) if is_current else None

    def open(self, address: dict[str, str], top: str | None = None) -> Json:
        """All that the first drawing needs. `top` is the key of the entry that the reader is at, if any."""
        target = self.locate(address)
        top_place = self.transcript.place_by_key.get(top or "")
        middle = (target["place"] or 0) if top_place is None else top_place
        places = range(max(0, middle - _ROWS_BEFORE), min(len(self.transcript.entries), middle + _ROWS_AFTER))
        return {
            "outline": outline(self.selection, self.transcript),
            "target": target,
            "top": top_place,
            "rows": self.rows([[place, None] for place in places]),
        }

    def locate(self, address: dict[str, str]) -> Json:
        """The entry and the step that an address leads to, and what it names that the trace lacks."""
        transcript = self.transcript
        step = place = block = None
        problems = []
        if name := address.get("finding"):
            if finding := next((one for one in self._analysis.findings if one.id == name), None):
                place = transcript.place_of_finding(finding)
                step = self._analysis.steps[finding.step - 1]
            else:
                problems.append(f"this trace has no finding {name}")
        if name := address.get("block"):
            block = self._analysis.trace.block_numbers.get(name)
            found = transcript.place_by_key.get(name) if block is None else transcript.place_by_block[block]
            if found is None:
                problems.append(f"this trace has no block {name}")
            else:
                place = found
                step = step or transcript.entries[found].step
        if name := address.get("step"):
            try:
                step = transcript.step_named(name)
            except InviewError as error:
                problems.append(str(error))
        if step and place is None:
            place = transcript.place_of_step(step)
        return {
            "place": place,
            "block": block,
            "panel": step_panel(self.selection, transcript, step) if step else None,
            "problem": shown(f"The link leads nowhere: {'; '.join(problems)}.") if problems else None,
        }

    def rows(self, wanted: list[list[Any]]) -> list[Json]:
        """`wanted` has pairs of a place and a depth."""
        return [row(self.transcript, place, depth) for place, depth in wanted[:_MOST_ROWS]]

    def panels(self, steps: list[int]) -> list[Json]:
        return [step_panel(self.selection, self.transcript, self._analysis.steps[step - 1]) for step in steps]

    def origin(self, place: int, index: int) -> Json:
        return origin_card(self.transcript, self.transcript.origins_in(self.transcript.entries[place])[index])

    def search(self, text: str) -> Json:
        numbers = self.transcript.search(text)
        blocks = self._analysis.trace.blocks
        matches = [[self.transcript.place_by_block[n], n, blocks[n].id] for n in numbers[:_MOST_MATCHES]]
        return {"matches": matches, "total": len(numbers)}

    def record(self, place: int) -> str:
        """An entry's blocks as they were read from the log; for an entry without any, its model call."""
        entry = self.transcript.entries[place]
        blocks = [self._analysis.trace.blocks[number] for number in entry.blocks]
        records = [block.model_dump(mode="json", exclude_defaults=True) for block in blocks]
        call = entry.step.call.model_dump(mode="json", exclude_defaults=True, exclude={"input", "output"})
        return shown(json.dumps(records or call, indent=2, ensure_ascii=False))[:MOST_CHARACTERS]

    def visit(self, address: dict[str, str]) -> None:
        """Puts an address in the URL, as one entry of the browser's history. A step's number becomes its id."""
        parameters = {name: address.get(name) for name in _PARAMETERS}
        if isinstance(number := address.get("step"), int):
            parameters["step"] = self._analysis.steps[number - 1].call.id
        change(trace=self.selection.trace.id, **parameters)

    def decide(self, finding: str, status: str | None) -> str | None:
        """Saves a decision on a finding. If that fails, it says why."""
        for one in self._analysis.findings:
            if one.id == finding:
                subject = f"{one.rule} at step {one.step}: {one.quote or one.message}"
                try:
                    write_status(
                        self.selection.store.path, self.selection.trace.id, one.id, subject, _STATUSES.get(status)
                    )
                except InviewError as error:
                    return shown(str(error))
        return None
