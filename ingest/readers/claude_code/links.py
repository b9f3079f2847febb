"""Follows a session's links, and mends those that parallel calls, compaction and gaps leave wrong."""

from collections.abc import Container, Iterator
from contextlib import suppress
from dataclasses import dataclass, field

from inview.ingest.files.anomalies import Anomalies, Place
from inview.ingest.files.records import as_text, parse
from inview.ingest.readers.claude_code.nodes import delegates
from inview.ingest.readers.claude_code.tree import KeptRecords, RecordNode, RecordTree


@dataclass(slots=True)
class RecordPath:
    """The records between a call and the response or the compaction that it continues."""

    nodes: list[RecordNode] = field(default_factory=list)
    response: RecordNode | None = None
    boundary: RecordNode | None = None
    broken: bool = False


@dataclass(frozen=True, slots=True)
class Delegation:
    """The tool call that started a subagent."""

    call_id: str | None
    parent: str
    description: str | None


class RecordLinks:
    def __init__(self, tree: RecordTree, anomalies: Anomalies) -> None:
        self.tree = tree
        self.anomalies = anomalies
        self.responses: dict[RecordNode | None, list[RecordNode]] = dict(tree.responses.items())
        """The lines of each response that was made in this session, by the first."""
        self._preserved: dict[RecordNode, tuple[RecordNode, list[RecordNode]]] = {}
        self._keepers: dict[RecordNode, list[RecordNode]] = {}
        for boundary, names in tree.compactions.items():
            self._index_preserved(boundary, names)

    def path_to(self, first: RecordNode, replayed: Container[RecordNode]) -> RecordPath:
        """Walks up from a response. `replayed` holds the first lines of the responses whose context is known."""
        path = RecordPath()
        node = first
        visited = {first}
        while (above := self._parent(node, path)) is not None:
            if above in visited:
                self.anomalies.note("record", above.place, "in a cycle of parents")
                path.broken = True
                break
            visited.add(above)
            path.broken |= above.damaged
            if spliced := self._splice(node, above):
                above, kept = spliced
                path.nodes += reversed(kept)
            node = above
            if node.record.get("subtype") == "compact_boundary":
                path.boundary = node
                break
            if node.first in replayed:
                path.response = node.first
                break
            path.nodes.append(node)
        path.nodes.reverse()
        if path.response:
            path.nodes = self._answers(path.response, path.nodes, first)
            # The result of a parallel call can be lost without breaking the chain of parents.
            if self.anomalies.lost_between(path.response.place, first.place):
                path.broken |= self._lacks_a_result(path.response)
        return path

    def path_before(self, boundary: RecordNode, replayed: Container[RecordNode]) -> RecordPath:
        """The records between a compaction and the last replayed response before it."""
        path = RecordPath()
        node = self.tree.nodes.get(as_text(boundary.record.get("logicalParentUuid")))
        # The count ends a cycle of parents.
        for _ in self.tree.nodes:
            if node is None:
                break
            if node.first in replayed:
                path.response = node.first
                break
            path.nodes.append(node)
            node = self.tree.nodes.get(node.parent or "")
        path.nodes.reverse()
        return path

    def delegations(self) -> dict[str, Delegation]:
        """The call that started each subagent. It is known by its result, or else by its prompt."""
        nodes = self.tree.about_subagents
        prompts = {part.text: node.agent for node in nodes for part in node.parts if part.kind == "task"}
        authors = {part.call_id: part.author for node in nodes for part in node.parts if part.call_id and part.author}
        found: dict[str, Delegation] = {}
        for node in nodes:
            for part in node.parts:
                if delegates(part):
                    with suppress(ValueError, AttributeError):
                        arguments = parse(part.text)
                        if agent := authors.get(part.call_id or "") or prompts.get(as_text(arguments.get("prompt"))):
                            name = as_text(arguments.get("description")) or None
                            found.setdefault(agent, Delegation(part.call_id, node.agent, name))
        return found

    def subagents_started(self) -> dict[str, Place]:
        """Where each subagent is first named. One that ran and that no record names goes by the id of its call."""
        nodes = self.tree.about_subagents
        known = {start.call_id for start in self.delegations().values()}
        known.update(part.call_id for node in nodes for part in node.parts if part.author)
        started: dict[str, Place] = {}
        for node in nodes:
            for part in node.parts:
                if part.kind == "tool_result" and part.author:
                    started.setdefault(part.author, node.place)
                elif delegates(part) and part.call_id and part.call_id not in known and self._succeeded(part.call_id):
                    started.setdefault(part.call_id, node.place)
        return started

    def _succeeded(self, call_id: str) -> bool:
        parts = (part for node in self.tree.results.get(call_id, ()) for part in node.parts)
        return any(part.kind == "tool_result" and part.call_id == call_id and not part.failed for part in parts)

    def _lacks_a_result(self, response: RecordNode) -> bool:
        parts = (part for line in self.responses[response] for part in line.parts)
        return any(part.kind == "tool_call" and not self.tree.results.get(part.call_id) for part in parts)

    def _parent(self, node: RecordNode, path: RecordPath) -> RecordNode | None:
        if node.parent is None:
            return None
        if node.parent in self.tree.nodes:
            return self.tree.nodes[node.parent]
        self.anomalies.note("record", node.place, "whose parent is missing from the log")
        path.broken = True
        return node.before

    def _index_preserved(self, boundary: RecordNode, names: KeptRecords) -> None:
        """Notes the records that a compaction kept."""
        nodes = self.tree.nodes
        kept = [nodes[uuid] for uuid in names.listed if uuid in nodes]
        node = nodes.get(names.tail)
        while node and node not in kept:
            kept.insert(0, node)
            if node.record["uuid"] == names.head:
                break
            node = nodes.get(node.parent or "")
        for member in kept:
            # A fork opens with the compaction, and then copies of what it kept. Their calls were made in another file.
            if member.order > boundary.order:
                self.responses.pop(member.first, None)
        if kept and (anchor := nodes.get(names.anchor)):
            self._preserved[boundary] = anchor, kept
            for member in [anchor, *kept]:
                self._keepers.setdefault(member, []).append(boundary)

    def _splice(self, child: RecordNode, parent: RecordNode) -> tuple[RecordNode, list[RecordNode]] | None:
        """Kept records follow their anchor, the summary, although their links still lead into the old history."""
        for boundary in reversed(self._keepers.get(parent, ())):
            if boundary.order < child.order:
                anchor, kept = self._preserved[boundary]
                return anchor, self._with_results(kept if parent is anchor else kept[: kept.index(parent) + 1])
        return None

    def _with_results(self, kept: list[RecordNode]) -> list[RecordNode]:
        ordered = (line for node in kept for line in self.responses.get(node.first, [node]))
        lines = list(dict.fromkeys(ordered))
        return lines + [result for line in lines for result in self._results(line) if result not in lines]

    def _results(self, line: RecordNode) -> Iterator[RecordNode]:
        for part in line.parts:
            if part.kind == "tool_call":
                yield from [node for node in self.tree.results.get(part.call_id, ()) if node.agent == line.agent][:1]

    def _answers(self, response: RecordNode, walked: list[RecordNode], call: RecordNode) -> list[RecordNode]:
        """Adds the results that hang off other lines of the response, and what the harness attached to them."""
        on_path = {part.call_id for node in walked for part in node.parts if part.kind == "tool_result"}
        side = []
        for line in self.responses[response]:
            for result in self._results(line):
                if not any(part.call_id in on_path for part in result.parts if part.call_id):
                    side.append(result)
        if not side and len(walked) == 1:
            return walked
        visited = {*walked, *side}
        for node in side:
            for child in self.tree.children.get(node.record["uuid"], ()):
                attached = child.record.get("type") in ("attachment", "progress") or child.record.get("isMeta")
                if attached and child not in visited and child.order < call.order and child.agent == node.agent:
                    visited.add(child)
                    side.append(child)
        merged = list(dict.fromkeys(side + walked))
        results = {node for node in merged if any(part.kind == "tool_result" for part in node.parts)}
        return sorted(results, key=lambda node: node.order) + [node for node in merged if node not in results]
