"""What a whole trace holds on each artifact. It is looked up once, however many claims are made."""

import re
from collections import defaultdict
from collections.abc import Iterator
from fnmatch import fnmatchcase
from functools import cache, cached_property, partial

from inview.models.analyses.audit.hearsay import Hearsay
from inview.models.analyses.audit.holdings import Content, Holding
from inview.models.context.deliveries.delivery import Delivery, How
from inview.models.context.reconstruction import Reconstruction
from inview.models.context.text.names import NameIndex
from inview.models.context.text.terms import Terms
from inview.models.facts import runs

# How a conversation that is retold as text shows a call's argument, and then the result.
_ARGUMENT = r"""(?:[=(]|": ?)["'][^"'\n]{0,300}"""
_RESULT_LABEL = re.compile(r"\n.{0,20}(?:tool.?(?:result|output|response)|observation)", re.IGNORECASE)


class ArtifactRecord:
    """The blocks that bear on one name, for any agent at any step. Each list of blocks is sorted."""

    def __init__(self, facts: Reconstruction, hearsay: Hearsay, name: str, deliveries: list[Delivery]) -> None:
        self.deliveries = deliveries
        self.is_written = any(delivery.how is How.OWN_WRITE for delivery in deliveries)
        self.holding = cache(lambda agent: Holding(deliveries, partial(facts.residency.stays, agent)))
        self.first_naming = cache(self._first_naming)
        self.ever_given = cache(self._ever_given)
        self._facts = facts
        self._blocks = facts.trace.blocks
        self._hearsay = hearsay
        self._name = name
        self._file_name = re.escape(name.rpartition("/")[2])

    @property
    def naming(self) -> list[int]:
        return self._hearsay.blocks_naming(self._name)

    @cached_property
    def messages(self) -> list[int]:
        return [number for number in self.naming if self._blocks[number].kind in ("user_message", "task")]

    @cached_property
    def repeating_a_read(self) -> list[int]:
        """Messages that hold a conversation as text, as a request for a summary does, with a read of it."""
        openings = {self._blocks[one.block].text.strip()[:200] for one in self.deliveries if one.has_content}
        telling = [opening for opening in openings if len(opening) > 20]
        return [number for number in self.messages if any(opening in self._blocks[number].text for opening in telling)]

    @cached_property
    def retelling_a_call(self) -> list[int]:
        found = []
        for number in self.messages:
            text = self._blocks[number].text
            call = re.search(rf"""{_ARGUMENT}{self._file_name}["']""", text)
            if call and _RESULT_LABEL.search(text, call.end()):
                found.append(number)
        return found

    @cached_property
    def showing_some(self) -> list[int]:
        """Blocks that print a line of the file in a traceback, or hold the record inside another."""
        name = self._file_name
        in_traceback = re.compile(rf'{name}(?:", line [0-9]++|:[0-9]++: in )[^\n]{{0,200}}\n {{4}}')
        as_record = re.compile(rf'"{name}": ?\{{|_id": ?"{name}"')
        is_record = any(delivery.is_id for delivery in self.deliveries)
        delivering = {delivery.block for delivery in self.deliveries}
        found = []
        for number in self.naming:
            text = self._blocks[number].text
            if in_traceback.search(text) or (is_record and number not in delivering and as_record.search(text)):
                found.append(number)
        return found

    def _ever_given(self, agent: str) -> Content:
        content = Content()
        for delivery in self.deliveries:
            if delivery.has_content and self._facts.residency.stays(agent, delivery.block):
                content.add(delivery)
        return content

    def _first_naming(self, agent: str) -> tuple[int, int] | None:
        """The first step at which the agent's input named it, and the block that did."""
        arrivals = ((self._facts.residency.first_step(agent, number), number) for number in self.naming)
        return min(((step, number) for step, number in arrivals if step is not None), default=None)


class Records:
    """The record of each name, and the output that belongs to no one name."""

    def __init__(self, facts: Reconstruction) -> None:
        self.hearsay = Hearsay(facts.trace, facts.tool_calls)
        self.of = cache(self._record_of)
        self.terms = cache(lambda number: Terms.of(facts.trace.blocks[number].text))
        self.unreadable = [
            number
            for number, block in enumerate(facts.trace.blocks)
            if block.opaque and block.kind in ("summary", "task", "report")
        ]
        self.pictures = [number for number, block in enumerate(facts.trace.blocks) if block.media]
        self._facts = facts
        self._covering = cache(self._wildcards_covering)
        self._by_name = NameIndex[list[Delivery]]()
        self._by_wildcard: dict[str, list[Delivery]] = defaultdict(list)
        for delivery in facts.deliveries:
            self._by_name.setdefault(delivery.artifact, []).append(delivery)
            if re.search(r"[*{]", delivery.artifact):
                self._by_wildcard[re.sub(r"\{[^{}]*\}", "*", delivery.artifact)].append(delivery)

    def by_wildcard(self, path: str, bare_name: str | None, held: runs.Runs) -> Iterator[Delivery]:
        """Resident output of programs that were run on a pattern that covers the file, the last first."""
        numbers, by_block = self._covering(path, bare_name)
        for number in runs.among(numbers, held):
            yield from by_block[number]

    def unattributed_with(self, identifiers: frozenset[str], held: runs.Runs) -> Iterator[int]:
        """Resident output that delivers no known file, and has all these identifiers."""
        rarest = min((self._unattributed.get(identifier, []) for identifier in identifiers), key=len)
        return (number for number in runs.among(rarest, held) if identifiers <= self.terms(number).identifiers)

    def _record_of(self, name: str) -> ArtifactRecord:
        deliveries = [delivery for found in self._by_name.fitting(name).values() for delivery in found]
        return ArtifactRecord(self._facts, self.hearsay, name, deliveries)

    def _wildcards_covering(self, path: str, bare_name: str | None) -> tuple[list[int], dict[int, list[Delivery]]]:
        by_block = defaultdict(list)
        for pattern, deliveries in self._by_wildcard.items():
            if fnmatchcase(path, pattern) or (bare_name and fnmatchcase(bare_name, pattern.rpartition("/")[2])):
                for delivery in deliveries:
                    by_block[delivery.block].append(delivery)
        return sorted(by_block), by_block

    @cached_property
    def _unattributed(self) -> dict[str, list[int]]:
        attributed = {delivery.block for delivery in self._facts.deliveries if delivery.has_content}
        by_identifier = defaultdict(list)
        for number, call in sorted(self._facts.tool_calls.items()):
            if number in call.results and call.action in ("shell", None) and number not in attributed:
                for identifier in self.terms(number).identifiers:
                    by_identifier[identifier].append(number)
        return by_identifier
