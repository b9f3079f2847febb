"""The blocks of a log and of its capture, as one list in which each is once.

A captured block that the log has too keeps the log's id and facts, such as the file that it came from. Each block is
looked at when it is first sent, and never again, so the work grows with distinct content.
"""

from collections import Counter, defaultdict, deque
from collections.abc import Callable, Hashable, Iterable

from inview.ingest.assembly.builder import key_of
from inview.ingest.decoders.parts import Part
from inview.models.facts import runs
from inview.models.facts.ids import stable_id
from inview.models.facts.runs import Runs
from inview.models.facts.trace import Block, Invocation, Trace

_LANE_SIZE = 2**32
_CAPTURED_ONLY = -1


class _RunTranslator:
    """Translates runs of numbers. It remembers each run, so one that has grown costs only its growth."""

    def __init__(self, translate: Callable[[int], int]) -> None:
        self._translate = translate
        self._by_start: dict[int, tuple[int, Runs]] = {}

    def __call__(self, held: Runs) -> Runs:
        return runs.join(*(self._run(start, stop) for start, stop in held))

    def _run(self, start: int, stop: int) -> Runs:
        known_stop, known = self._by_start.get(start, (start, ()))
        if known_stop > stop:
            known_stop, known = start, ()
        numbers = [self._translate(number) for number in range(known_stop, stop)]
        translated = runs.join(known, runs.of([number for number in numbers if number != _CAPTURED_ONLY]))
        self._by_start[start] = stop, translated
        return translated


class MergedBlocks:
    """As in TraceBuilder, each agent's blocks are numbered in a lane of their own until `laid_out`."""

    def __init__(self, log: Trace, capture: Trace) -> None:
        self._log = log
        self._capture = capture
        self._logged = list(log.blocks)
        self.blocks: dict[int, Block] = {}
        self._lanes: dict[str, int] = {}
        self._sizes = Counter[int]()
        self._agent = ""
        self._ids = set(log.block_numbers)
        self._occurrences = Counter[str]()
        self._log_call_ids = {block.call_id for block in log.blocks if block.call_id}
        self._call_ids: dict[str, str | None] = {}
        """The log's id for each tool call, where the request has another."""
        self._twins: dict[int, int] = {}
        """For each captured block so far, its number in the log or `_CAPTURED_ONLY`."""
        self._paired: Runs = ()
        self._sent: set[int] = set()
        self._changes: dict[int, dict[str, object]] = {}
        self._from_log: dict[int, int] = {}
        self._from_capture: dict[int, int] = {}
        self._twins_of = _RunTranslator(self._twins.__getitem__)
        self._log_numbers = _RunTranslator(self._place_logged)
        self._capture_numbers = _RunTranslator(self._place_captured)

    def pair(self, captured: Invocation, logged: Invocation | None) -> None:
        """Finds the log's blocks for those that this call is the first to hold."""
        for ours, theirs in ((captured.input, logged and logged.input), (captured.output, logged and logged.output)):
            new = runs.minus(ours, self._paired)
            known = self._twins_of(runs.minus(ours, new))
            self._pair(list(runs.members(new)), list(runs.members(runs.minus(theirs or (), known))))
            self._paired = runs.union(self._paired, new)

    def of_log(self, agent: str, held: Runs) -> Runs:
        self._agent = agent
        return self._log_numbers(held)

    def of_capture(self, agent: str, held: Runs) -> Runs:
        self._agent = agent
        return self._capture_numbers(held)

    def ids_of_captured(self, ids: Iterable[str]) -> tuple[str, ...]:
        numbers = [number for number in self._capture.numbers_of(ids) if number in self._from_capture]
        return tuple(self.blocks[self._from_capture[number]].id for number in numbers)

    def laid_out(self, calls: list[Invocation]) -> tuple[tuple[Block, ...], tuple[Invocation, ...]]:
        """The blocks, and the calls with their final numbers. What was logged and never sent comes last."""
        positions = {number: position for position, number in enumerate(sorted(self.blocks))}

        def final(held: Runs) -> Runs:
            return runs.join((positions[start], positions[start] + stop - start) for start, stop in held)

        unsent = [block for number, block in enumerate(self._logged) if number not in self._from_log]
        renumbered = (
            call.model_copy(update={"input": final(call.input), "output": final(call.output)}) for call in calls
        )
        return (*(self.blocks[number] for number in positions), *unsent), tuple(renumbered)

    def _pair(self, new: list[int], candidates: list[int]) -> None:
        for number in new:
            self._twins[number] = _CAPTURED_ONLY
        if not new:
            return
        free = dict.fromkeys(candidates)
        by_content: dict[Hashable, deque[int]] = defaultdict(deque)
        for number in candidates:
            by_content[_content(self._logged[number])].append(number)
        for number in new:
            block = self._capture.blocks[number]
            equal = by_content[_content(block)]
            twin = next((one for one in equal if self._same_tool_call(block, self._logged[one])), None)
            if twin is not None:
                equal.remove(twin)
                del free[twin]
                self._join(number, twin)
        for number in new:
            if self._twins[number] == _CAPTURED_ONLY:
                self._pair_loosely(number, free)

    def _pair_loosely(self, number: int, free: dict[int, None]) -> None:
        """Pairs a block that the log has in other words: without its wrapper, or as the tool first gave it."""
        block = self._capture.blocks[number]
        for candidate in free:
            logged = self._logged[candidate]
            if candidate in self._sent or not self._same_tool_call(block, logged):
                continue
            is_inside = bool(logged.text.strip()) and logged.text.strip() in block.text
            if is_inside and (logged.wrapped or logged.kind == block.kind):
                self._logged[candidate] = logged.model_copy(
                    update={"text": block.text, "wrapped": False, "tokens": None}
                )
                self._join(number, candidate)
            elif block.kind == logged.kind and block.kind in ("tool_call", "tool_result"):
                # The log's word on which lines it holds is about another text.
                self._changes[number] = {"call_id": logged.call_id, "failed": logged.failed or block.failed}
                self._changes[number]["author"] = logged.author
            else:
                continue
            del free[candidate]
            return

    def _same_tool_call(self, captured: Block, logged: Block) -> bool:
        if captured.call_id in self._log_call_ids:
            return captured.call_id == logged.call_id
        if captured.call_id in self._call_ids:
            return self._call_ids[captured.call_id] == logged.call_id
        return captured.tool == logged.tool or not (captured.tool and logged.tool)

    def _join(self, number: int, twin: int) -> None:
        self._twins[number] = twin
        self._sent.add(twin)
        if call_id := self._capture.blocks[number].call_id:
            self._call_ids[call_id] = self._logged[twin].call_id

    def _place_logged(self, number: int) -> int:
        if number not in self._from_log:
            self._from_log[number] = self._place(self._logged[number])
        return self._from_log[number]

    def _place_captured(self, number: int) -> int:
        if number not in self._from_capture:
            twin = self._twins[number]
            is_own = twin == _CAPTURED_ONLY
            self._from_capture[number] = self._place(self._own(number)) if is_own else self._place_logged(twin)
        return self._from_capture[number]

    def _own(self, number: int) -> Block:
        """A block that only the capture has, with an id that does not depend on the order of loading."""
        block = self._capture.blocks[number]
        content = stable_id("captured", block.role, block.kind, block.text)
        identity = ""
        while not identity or identity in self._ids:
            self._occurrences[content] += 1
            identity = stable_id(content, self._occurrences[content], length=12)
        self._ids.add(identity)
        changes = {"id": identity, "call_id": self._call_ids.get(block.call_id or "", block.call_id)}
        return block.model_copy(update=changes | self._changes.get(number, {}))

    def _place(self, block: Block) -> int:
        lane = self._lanes.setdefault(self._agent, len(self._lanes))
        number = lane * _LANE_SIZE + self._sizes[lane]
        self._sizes[lane] += 1
        self.blocks[number] = block
        return number


def _content(block: Block) -> Hashable:
    """What two accounts of a block share. They may differ on its role, and on the id of its tool call."""
    side = block.role if block.role in ("assistant", "tool") else "user"
    return key_of(Part(block.kind, side, block.text, tool=block.tool, media=block.media))
