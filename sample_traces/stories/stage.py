"""Plays a scripted story into a Trace."""

import json
from datetime import UTC, datetime, timedelta
from typing import Any

from inview.models.facts import runs
from inview.models.facts.taxonomy import Kind
from inview.models.facts.trace import MAIN, Agent, Block, Contract, Cut, Invocation, ReferenceEvent, Trace, Usage
from inview.models.results.analysis import Analysis


class Stage:
    """A run being scripted: each method adds to the window of the agent whose turn it is."""

    def __init__(self, **settings: Any) -> None:
        """`settings` are the facts that every call shares, such as its model and window."""
        self.settings = settings
        self.agents = [Agent(id=MAIN)]
        self.agent = MAIN
        self.blocks: list[Block] = []
        self.calls: list[Invocation] = []
        self.windows: dict[str, list[int]] = {MAIN: []}
        self.cuts: list[Cut] = []
        self.events: list[ReferenceEvent] = []
        self.contracts: list[Contract] = []

    @property
    def window(self) -> list[int]:
        return self.windows[self.agent]

    def add(self, kind: Kind, text: str, **facts: Any) -> Block:
        self.blocks.append(Block(id=f"b{len(self.blocks) + 1}", kind=kind, text=text, **facts))
        self.window.append(len(self.blocks) - 1)
        return self.blocks[-1]

    def define(self, name: str, description: str, **parameters: str) -> None:
        properties = {key: {"type": "string", "description": text} for key, text in parameters.items()}
        schema = {"name": name, "description": description, "parameters": {"type": "object", "properties": properties}}
        self.add("tool_definition", json.dumps(schema), tool=name)

    def reply(self, text: str, *calls: tuple[str, dict[str, Any]], **facts: Any) -> Invocation:
        given = runs.of(self.window)
        start = len(self.blocks)
        if text:
            self.add("reply", text)
        for tool, arguments in calls:
            self.add("tool_call", json.dumps(arguments), tool=tool, call_id=f"call-{len(self.blocks) + 1}")
        parent = next((call.id for call in reversed(self.calls) if call.agent == self.agent), None)
        self.calls.append(
            Invocation(
                id=f"c{len(self.calls) + 1}",
                agent=self.agent,
                parent=parent,
                time=datetime(2026, 3, 10, 9, tzinfo=UTC) + timedelta(seconds=23 * len(self.calls)),
                input=given,
                output=runs.of(range(start, len(self.blocks))),
                cuts=tuple(self.cuts),
                **self.settings | facts,
            )
        )
        self.cuts = []
        return self.calls[-1]

    def use(self, text: str, tool: str, arguments: dict[str, Any], result: str, **facts: Any) -> Block:
        """One call that uses one tool, and the result."""
        self.reply(text, (tool, arguments))
        return self.add("tool_result", result, call_id=self.blocks[-1].call_id, **facts)

    def remove(self, blocks: list[Block], cut: Cut) -> None:
        self.windows[self.agent] = [number for number in self.window if self.blocks[number] not in blocks]
        self.cuts.append(cut)

    def held(self, *kinds: Kind) -> list[Block]:
        return [self.blocks[number] for number in self.window if self.blocks[number].kind in kinds]

    def delegate(self, agent: str, name: str) -> None:
        self.agents.append(Agent(id=agent, name=name, parent=self.agent))
        self.agent = agent
        self.windows[agent] = []

    def trace(self, identity: str, unrecorded: int = 0, **facts: Any) -> Trace:
        """The finished trace. Each call reports the estimate, plus the tokens that the log is said to leave out."""
        parts = {"agents": self.agents, "blocks": self.blocks, "events": self.events, "contracts": self.contracts}
        story = {"id": identity, "format": "native", "constructed": True, **parts, **facts}
        steps = Analysis(Trace.model_validate({**story, "invocations": self.calls})).steps
        calls = []
        for step in steps:
            usage = Usage(input_tokens=step.estimated_tokens + unrecorded)
            calls.append(step.call if step.call.error else step.call.model_copy(update={"usage": usage}))
        return Trace.model_validate({**story, "invocations": calls})
