"""The tools as an agent sees them. Their names, arguments and docstrings are sent to it."""

from collections.abc import Callable
from typing import Annotated

from pydantic import Field

from inview.ingest.store.database import StoreError
from inview.ingest.store.notes import Note, read_notes
from inview.viewer.mcp import across_traces, questions, reading
from inview.viewer.mcp.opening import OpenTrace, TraceOpener
from inview.viewer.mcp.replies import quoted

TraceName = Annotated[str, Field(min_length=1, max_length=4096, description="A stored trace's id, or a log's path.")]
StepNumber = Annotated[int, Field(ge=1)]
Start = Annotated[int, Field(ge=0, le=10**9, description="Where a page starts, as the last reply gave it.")]
LiteralText = Annotated[str, Field(min_length=1, max_length=10_000, description="Literal text, not a pattern.")]


class TraceTools:
    def __init__(self, opener: TraceOpener) -> None:
        self._opener = opener

    def all(self) -> list[Callable[..., str]]:
        return [
            self.list_traces,
            self.summarise,
            self.list_findings,
            self.read_steps,
            self.read_input,
            self.read_block,
            self.search,
            self.origin,
            self.sql,
        ]

    def list_traces(
        self,
        where: Annotated[
            str, Field(description='"store"; "local" for the logs of this machine\'s coding agents; or a path.')
        ] = "store",
        containing: Annotated[str, Field(description="Keep those with this in their title or path.")] = "",
        start: Start = 0,
    ) -> str:
        """List recorded runs of LLM agents. Each line starts with the name to give as `trace` to the other tools."""
        if where == "store":
            return across_traces.stored_traces(self._opener.store, containing, start)
        if where == "local":
            return across_traces.local_logs(containing, start)
        return across_traces.traces_in_path(where, self._opener.path(where), containing, start)

    def summarise(self, trace: TraceName) -> str:
        """Start here: what went wrong first in a run, its request and last reply, failed calls, size and cost."""
        opened = self._opener.trace(trace)
        return questions.summary(opened, *self._notes(opened))

    def list_findings(
        self,
        trace: TraceName,
        rule: Annotated[str, Field(description='A rule or its start, such as "claim.".')] = "",
        start: Start = 0,
    ) -> str:
        """List the faults that inview's rules found in a run, each with its quotation and evidence."""
        opened = self._opener.trace(trace)
        return questions.findings(opened, *self._notes(opened), rule, start)

    def read_steps(
        self,
        trace: TraceName,
        step: StepNumber = 1,
        last_step: StepNumber | None = None,
        characters: Annotated[int, Field(ge=30, le=2000, description="Shown of each block. Use 100 to skim.")] = 400,
        start: Start = 0,
    ) -> str:
        """Read the transcript from a step on: what was new to each model call, its response, and its tools' results."""
        return reading.steps(self._opener.trace(trace), step, last_step, characters, start)

    def read_input(self, trace: TraceName, step: StepNumber, largest_first: bool = False, start: Start = 0) -> str:
        """List the blocks in one model call's input, tool schemas included, and those that had left it by then."""
        return reading.step_input(self._opener.trace(trace), step, largest_first, start)

    def read_block(
        self,
        trace: TraceName,
        block: Annotated[str, Field(description="A block's id, from another reply.")],
        offset: Annotated[int, Field(ge=0, description="The character to start at.")] = 0,
    ) -> str:
        """Read one block's whole text, and see at which steps the model had it."""
        return reading.block_text(self._opener.trace(trace), block, offset)

    def search(
        self, text: LiteralText, trace: TraceName | None = None, ignore_case: bool = False, start: Start = 0
    ) -> str:
        """Find a text in one run, and say whether the model was given it. Without `trace`, search all stored runs."""
        if trace is None:
            return across_traces.search_stored(self._opener.store, text, ignore_case, start)
        return questions.search(self._opener.trace(trace), text, ignore_case, start)

    def origin(self, trace: TraceName, text: LiteralText, step: StepNumber | None = None) -> str:
        """Say where an id, amount, path, quotation or line of code came from: copied, relayed, derived or new."""
        return questions.origin(self._opener.trace(trace), text, step)

    def sql(self, query: str = "", start: Start = 0) -> str:
        """Run one DuckDB SELECT over the stored runs. Without a query, list the views and their columns."""
        if not query.strip():
            return across_traces.described_views(start)
        return across_traces.query_rows(self._opener.store, query, start)

    def _notes(self, opened: OpenTrace) -> tuple[dict[str, Note], str]:
        """The user's notes, and a warning if the store is faulty. A log can be read without it."""
        try:
            return read_notes(self._opener.store.path, opened.analysis.trace.id), ""
        except StoreError as error:
            return {}, f"No notes or dismissals were read: {quoted(str(error))}"
