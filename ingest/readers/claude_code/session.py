"""A session's tree with its replay, which is kept while the log grows unless a new record bears on it.

The tree only grows. So a call that was replayed can change only if a new record is one that the replay looked for and
did not find, or adds to something that it looked at. `_bears_on_replay` lists the ways.
"""

from itertools import islice

from inview.ingest.assembly.builder import TraceBuilder
from inview.ingest.files.anomalies import Anomalies
from inview.ingest.files.log_files import LogFile
from inview.ingest.files.records import Record, as_text, read_records
from inview.ingest.readers.claude_code.replay import SUMMARISER, ClaudeCodeReplay
from inview.ingest.readers.claude_code.tree import RecordNode, RecordTree


class SettledTree:
    """What a tree had when its calls were last replayed."""

    def __init__(self, tree: RecordTree) -> None:
        self.size = len(tree.nodes)
        self.agents = frozenset(tree.agents)
        self.replacements = dict(tree.replacements)
        self.has_requests = bool(tree.requests)
        self.missing = frozenset(uuid for uuid in tree.named_by_compactions if uuid not in tree.nodes)
        """The records that a compaction names and that were not there."""


class ClaudeCodeSession:
    """The `ReaderState` of a session's own file."""

    def __init__(self, file: LogFile) -> None:
        self.anomalies = Anomalies()
        self.tree = RecordTree(self.anomalies)
        self._file_agent = as_text(file.first.get("agentId"))
        self._replay = self._new_replay()
        self._settled: SettledTree | None = None

    def add(self, record: Record) -> None:
        with self.anomalies.guard(record.place):
            self.tree.add(record.value, record.place, file_agent=self._file_agent)

    def add_subagent(self, file: LogFile) -> None:
        agent = as_text(file.first.get("agentId"))
        for record in read_records(file, self.anomalies):
            with self.anomalies.guard(record.place):
                self.tree.add(record.value, record.place, in_main_file=False, file_agent=agent)

    def settle(self) -> None:
        """Replays every call but the last, which may get more lines."""
        self._drop_outdated_replay()
        with self.tree.with_previews():
            self._replay.run_calls(but_last=True)
        self._settled = SettledTree(self.tree)

    def finish(self) -> ClaudeCodeReplay:
        self._drop_outdated_replay()
        with self.tree.with_previews():
            self._replay.run()
        return self._replay

    def _new_replay(self) -> ClaudeCodeReplay:
        self.tree.requests.forget_replay()
        return ClaudeCodeReplay(self.tree, TraceBuilder(Anomalies(self.anomalies)))

    def _drop_outdated_replay(self) -> None:
        if self._settled and self._is_outdated(self._settled):
            self._replay = self._new_replay()

    def _is_outdated(self, settled: SettledTree) -> bool:
        tree = self.tree
        if tree.requests.revised or bool(tree.requests) != settled.has_requests:
            return True
        for call_id, _ in tree.replacements.items() - settled.replacements.items():
            if any(map(self._replay.has_reached, tree.results.get(call_id, ()))):
                return True
        new_nodes = islice(reversed(tree.nodes.values()), len(tree.nodes) - settled.size)
        return any(self._bears_on_replay(node, settled) for node in new_nodes)

    def _bears_on_replay(self, node: RecordNode, settled: SettledTree) -> bool:
        uuid = node.record["uuid"]
        children = self.tree.children.get(uuid)
        if uuid in settled.missing or (children and children[0].order < settled.size):
            return True
        if node.first and (self._replay.has_reached(node.first) or node.agent.startswith(SUMMARISER)):
            return True
        for part in node.parts:
            caller = self.tree.callers.get(part.call_id)
            if part.kind == "tool_result" and caller and self._replay.has_reached(caller):
                # A new agent's copy of a result is of no account.
                results = self.tree.results.get(part.call_id)
                if node.agent in settled.agents or (results and results[0] is node):
                    return True
        return False
